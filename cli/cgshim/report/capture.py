"""What stands between a program and a hand-captured graph of its whole step."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from cgshim.report.advice import most_frequent
from cgshim.report.model import Process
from cgshim.report.overview import describe_paths, paths_that_repeat
from cgshim.report.records import Paths, Step
from cgshim.terminal import count

_ALLOCATES = re.compile(r"cuMem(?:Alloc|Free|HostAlloc|Create|Release|Map|Unmap)(?!.*Async)")


class Obstacle(NamedTuple):
    title: str
    remedy: str


def obstacles(process: Process) -> Iterator[Obstacle]:
    if step := process.typical_step:
        yield from _in_step(step)
    if process.paths:
        yield from _in_paths(process.paths)
    if changed := sum(process.finding_totals.values()) - process.finding_totals["stale"]:
        yield Obstacle(
            f"{count(changed, 'pointer')} looked static and then changed",
            "A captured graph would go on using the old address, with no error.",
        )


def _in_step(step: Step) -> Iterator[Obstacle]:
    launching = [index for index, piece in enumerate(step.pieces) if piece.launches]
    # A capture can begin after the calls that open the step, and end before those that close it.
    inside = step.pieces[launching[0] : launching[-1]] if launching else ()
    allocations = Counter(p.name for p in inside if p.kind == "cut" and _ALLOCATES.match(p.name))
    waits = Counter(p.name for p in inside if p.waits and p.name not in allocations)
    if waits:
        yield Obstacle(
            f"{count(sum(waits.values()), 'wait')} for the GPU inside the step: "
            + most_frequent(waits),
            "A capture cannot wait. Move .item(), prints and copies to the host out of the step.",
        )
    if allocations:
        yield Obstacle(
            f"The step allocates or frees memory: {most_frequent(allocations)}",
            "Allocate before the capture, or use stream-ordered allocation.",
        )
    if patched := sum(piece.patched for piece in step.pieces):
        yield Obstacle(
            f"{patched:,} of the step's {count(step.launches, 'launch')} needed patching",
            "A capture freezes arguments and grids. Keep changing scalars, such as the learning "
            "rate, in device memory, and pad to fixed shapes.",
        )


def _in_paths(paths: Paths) -> Iterator[Obstacle]:
    if paths_that_repeat(paths) > 1:
        yield Obstacle(
            f"Steps take {describe_paths(paths)}",
            "Capture one graph for each path, or remove the branch.",
        )
    if paths.dynamic_pointers:
        pointers = count(paths.static_pointers + paths.dynamic_pointers, "pointer argument")
        yield Obstacle(
            f"{paths.dynamic_pointers:,} of {pointers} changed from step to step",
            "Copy inputs into lasting buffers. A capture's private memory pool fixes the "
            "addresses of temporaries.",
        )
