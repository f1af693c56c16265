"""Run the bundled example with and without the library.

It shows the share of launches replayed, whether the results match and, on a GPU, the speed-up.
With no GPU it runs on a simulated driver, whose timings mean nothing and are not shown.
"""

from __future__ import annotations

import argparse
import sys

from cgshim.commands import options
from cgshim.commands.switches import Switch
from cgshim.example import Outcome, run_example
from cgshim.knobs import given
from cgshim.report.advice import headline, top_reasons
from cgshim.report.model import total
from cgshim.terminal import printable, show

EXAMPLES = ("cgshim demo", "CGSHIM_MODE=direct cgshim demo", "cgshim demo --dump demo.jsonl")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options]"
    parser.add_argument("--steps", type=options.at_least(1), metavar="N", help="Run N steps.")
    parser.add_argument(
        "--simulate", action=Switch, help="Use the simulated driver even if there is a GPU."
    )
    options.add_knobs(parser)


def main(arguments: argparse.Namespace) -> int:
    environment = options.environment(arguments)
    print("Running the example without cgshim, then with it.\n", flush=True)
    outcome = run_example(environment, arguments.steps, arguments.simulate)
    for line in outcome.log:
        print(printable(line), file=sys.stderr)
    device = outcome.plain.device
    if outcome.simulated:
        why = "as asked" if arguments.simulate else "because no GPU was found"
        device = f"the simulated driver, {why}"
    show("Device", device)
    if settings := given(environment):
        show("Knobs", " ".join(f"{name}={value}" for name, value in settings.items()))
    stats = total(outcome.processes)
    show("Replayed", headline(stats) if outcome.processes else "nothing: the library stayed off")
    for line in top_reasons(stats):
        show("", line)
    show("Results", _results(outcome))
    show("Speed-up", _speed(outcome))
    return 0 if outcome.same else 1


def _results(outcome: Outcome) -> str:
    if outcome.same:
        return f"match, bit for bit (checksum {outcome.plain.checksum})"
    return f"DIFFER: checksum {outcome.plain.checksum} became {outcome.shimmed.checksum}"


def _speed(outcome: Outcome) -> str:
    if outcome.simulated:
        return "not measured: that takes a GPU"
    plain, shimmed = outcome.plain.loop_us, max(outcome.shimmed.loop_us, 1)
    return f"{plain / shimmed:.2f}x ({plain / 1000:.1f} ms without, {shimmed / 1000:.1f} ms with)"
