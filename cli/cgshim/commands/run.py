"""Run a program under the library, then say how much was replayed.

Other preloads are kept. The program's output, terminal, signals and exit status are its own,
and the summary goes to standard error. Child processes inherit the library, and the summary
covers them all.
"""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Iterator

from cgshim import child
from cgshim.commands import options
from cgshim.gather import Gathering, scratch_folder
from cgshim.knobs import knobs
from cgshim.report.text import summary
from cgshim.terminal import count, say

EXAMPLES = (
    "cgshim run -- python train.py",
    "cgshim run --mode observe --dump train.jsonl -- python train.py",
    "cgshim run --dump 'rank%q{RANK}.jsonl' -- torchrun --nproc-per-node 2 train.py",
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="Print no summary.")
    options.add_knobs(parser)
    options.add_program(parser)


def main(arguments: argparse.Namespace) -> int:
    command = options.program(arguments)
    with scratch_folder() as scratch:
        gathering = Gathering(options.environment(arguments), scratch)
        status = child.run(command, gathering.environment, child.Streams()).status
        if not arguments.quiet:
            for line in _closing_lines(gathering, status):
                say(line)
    return status


def _closing_lines(gathering: Gathering, status: int) -> Iterator[str]:
    processes = gathering.processes()
    dumps = gathering.dump.written()
    unfinished = gathering.unfinished()
    if processes:
        yield from summary(processes, has_dump=bool(dumps))
    if status < 0:
        yield f"the program {child.describe(status)}"
    if unfinished:
        yield f"no stats from {count(unfinished, 'process')}: killed, running, or left by _exit"
    elif not processes:
        yield _why_no_stats(gathering)
    if dumps:
        files = shlex.join(dumps[:4]) + (" ..." if dumps[4:] else "")
        yield f"read the dump with: cgshim report {files}"


def _why_no_stats(gathering: Gathering) -> str:
    if knobs()["CGSHIM_MODE"].value(gathering.environment) == "off":
        return "no stats: CGSHIM_MODE is off"
    if gathering.stats.pattern.startswith(("/dev/std", "/dev/fd/", "/dev/null")):
        return f"no summary: the stats went to {gathering.stats.pattern}"
    return "no process used CUDA. If one should have, try `cgshim doctor`."
