"""Check the driver, the GPU, preloads and knobs, and run a small replay.

Each finding comes with its remedy. With no GPU the replay runs on the simulated driver.
"""

from __future__ import annotations

import argparse
import json
import os

from cgshim.checks import run_checks
from cgshim.commands.switches import Switch
from cgshim.terminal import printable, remedy, wrap

EXAMPLES = ("cgshim doctor", "cgshim doctor --json")

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action=Switch, help="Print the checks as JSON.")


def main(arguments: argparse.Namespace) -> int:
    checks = list(run_checks(os.environ))
    healthy = all(check.status != "fail" for check in checks)
    if arguments.json:
        print(json.dumps({"ok": healthy, "checks": [c._asdict() for c in checks]}, indent=2))
    else:
        for check in checks:
            label = f"{check.status:6}{check.name}"
            print(wrap(printable(check.found), 16, label, _COLOURS[check.status]))
            if check.remedy:
                print(remedy(check.remedy, 16))
    return 0 if healthy else 1
