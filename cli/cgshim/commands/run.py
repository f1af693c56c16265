"""Run a program under the library, then say how long a step took and what was replayed.

Other preloads are kept. The program's output, terminal, signals and exit status are its own,
and the summary goes to standard error. Child processes inherit the library, and the summary
covers them all.
"""

from __future__ import annotations

import argparse
import os
import shlex
from collections.abc import Iterator

from cgshim import child
from cgshim.commands import options
from cgshim.commands.switches import Switch
from cgshim.gather import Gathering, scratch_folder
from cgshim.report.advice import unfinished
from cgshim.report.text import summary
from cgshim.terminal import say

EXAMPLES = (
    "cgshim run -- python train.py",
    "cgshim run --mode observe --dump train.jsonl -- python train.py",
    "cgshim run --dump 'rank%r.jsonl' -- torchrun --nproc-per-node 2 train.py",
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", action=Switch, help="Print no summary.")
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
    if processes:
        yield from summary(processes, has_dump=bool(dumps))
    if status < 0 and processes:
        yield f"the program {child.describe(status)}"
    yield from (item.title for item in unfinished(processes))
    if not processes:
        yield _why_no_stats(gathering, status)
    if dumps:
        files = shlex.join(dumps[:4]) + (" ..." if dumps[4:] else "")
        yield f"read the dump with: cgshim report {files}"


def _why_no_stats(gathering: Gathering, status: int) -> str:
    """Claims no more than is known: a program may not have started, or not have loaded us."""
    if gathering.stats.pattern.startswith(("/dev/std", "/dev/fd/", "/dev/null")):
        return f"no summary: the stats went to {gathering.stats.pattern}"
    if gathering.stats.written():
        return "no summary: the stats could not be read"
    if "%" in (folder := os.path.dirname(gathering.stats.pattern)).replace("%%", ""):
        return f"no stats: either they could not be written to {folder}, or no process used CUDA"
    if status != 0:
        return (
            f"no stats: the program {child.describe(status)} before it started CUDA under cgshim. "
            "If it runs without cgshim, its own message above may say why."
        )
    return (
        "no process used CUDA under cgshim. If one should have, try `cgshim doctor`, and see that "
        "LD_PRELOAD reaches it: sudo, ssh and containers drop it."
    )
