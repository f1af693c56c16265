"""List the library's settings, with their values in this environment."""

from __future__ import annotations

import argparse
import json
import os

from cgshim.commands.switches import Switch
from cgshim.knobs import Knob, given, knobs, mistake
from cgshim.terminal import paint, printable, say, wrap

EXAMPLES = ("cgshim knobs", "cgshim knobs --json")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action=Switch, help="Print the list as JSON.")


def main(arguments: argparse.Namespace) -> int:
    if arguments.json:
        print(json.dumps([_record(knob) for knob in knobs().values()], indent=2))
    else:
        print("\n\n".join(map(_entry, knobs().values())))
    for name, value in given(os.environ).items():
        if problem := mistake(name, value):
            say(problem)
    return 0


def _record(knob: Knob) -> dict[str, str | None]:
    return {
        "name": knob.name,
        "value": knob.value(os.environ) or None,
        "default": knob.default or None,
        "allowed": knob.allowed,
        "help": knob.help,
    }


def _entry(knob: Knob) -> str:
    value = knob.value(os.environ)
    setting = f"{paint(knob.name, 'bold')}={printable(value)}"
    if value != knob.default:
        setting += paint(f"  (default: {knob.default or 'unset'})", "yellow")
    return "\n".join((setting, wrap(knob.help, 4), wrap(f"Takes {knob.allowed}.", 4)))
