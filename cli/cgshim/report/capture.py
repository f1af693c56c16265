"""What stands between a program and a hand-captured graph of its whole step."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from cgshim.report.advice import most_frequent
from cgshim.report.model import Process
from cgshim.report.overview import describe_paths, paths_that_repeat
from cgshim.report.records import STALE_KINDS, Paths, Step, StepObstacle, Todo
from cgshim.report.stacks import Stack
from cgshim.terminal import count, size

_ALLOCATES = re.compile(r"cuMem(?:Alloc|Free|HostAlloc|Create|Release|Map|Unmap)(?!.*Async)")
_WAIT_REMEDY = "A capture cannot wait. Move .item(), prints and copies to the host out of the step."


class Obstacle(NamedTuple):
    title: str
    remedy: str
    stack: Stack = Stack()


def obstacles(process: Process) -> Iterator[Obstacle]:
    """Older dumps have no lines, and give only totals."""
    if process.todo:
        yield from _by_line(process.todo)
    if step := process.typical_step:
        yield from _in_step(step, with_waits=not process.todo)
    if process.paths:
        yield from _in_paths(process.paths, with_pointers=not process.todo)
    totals = process.finding_totals
    if changed := sum(number for kind, number in totals.items() if kind not in STALE_KINDS):
        yield Obstacle(
            f"{count(changed, 'pointer')} looked static and then changed",
            "A captured graph would go on using the old address, with no error.",
        )


def _by_line(todo: Todo) -> Iterator[Obstacle]:
    lines: dict[tuple[str, bool, str], list[StepObstacle]] = {}
    for each in todo.obstacles:
        lines.setdefault((each.kind, each.inside, each.stack.place), []).append(each)
    uploads = {place for kind, _, place in lines if kind == "upload" and place}
    for (kind, _, place), alike in lines.items():
        # An upload's own wait, and the new tensor that it fills, go when the upload does.
        if kind in ("sync", "upload", "input") and (kind == "upload" or place not in uploads):
            yield Obstacle(*_describe(alike), alike[0].stack)
    if todo.omitted:
        yield Obstacle(f"{todo.omitted:,} more that the dump leaves out", "Mend these, and rerun.")


def _describe(alike: list[StepObstacle]) -> tuple[str, str]:
    first = alike[0]
    number, amount = sum(each.count for each in alike), size(sum(each.bytes for each in alike))
    if first.kind == "upload":
        return (
            f"{count(number, 'upload')} of {amount}",
            "Copy into a lasting device buffer before each replay, outside the capture.",
        )
    if first.kind == "input":
        return (
            f"{count(number, 'input')} of {amount}, in other memory at each step",
            "Allocate once, and copy each step's values in.",
        )
    waits = f"{count(number, 'wait')} for the GPU"
    if first.inside:
        return f"{waits} inside the step: {first.call}", _WAIT_REMEDY
    return f"{waits} at the end of the step: {first.call}", "End the capture before it."


def _in_step(step: Step, with_waits: bool) -> Iterator[Obstacle]:
    launching = [index for index, piece in enumerate(step.pieces) if piece.launches]
    # A capture can begin after the calls that open the step, and end before those that close it.
    inside = step.pieces[launching[0] : launching[-1]] if launching else ()
    allocations = Counter(p.name for p in inside if p.kind == "cut" and _ALLOCATES.match(p.name))
    waits = Counter(p.name for p in inside if p.waits and p.name not in allocations)
    if waits and with_waits:
        yield Obstacle(
            f"{count(sum(waits.values()), 'wait')} for the GPU inside the step: "
            + most_frequent(waits),
            _WAIT_REMEDY,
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


def _in_paths(paths: Paths, with_pointers: bool) -> Iterator[Obstacle]:
    if paths_that_repeat(paths) > 1:
        yield Obstacle(
            f"Steps take {describe_paths(paths)}",
            "Capture one graph for each path, or remove the branch.",
        )
    if paths.dynamic_pointers and with_pointers:
        pointers = count(paths.static_pointers + paths.dynamic_pointers, "pointer argument")
        yield Obstacle(
            f"{paths.dynamic_pointers:,} of {pointers} changed from step to step",
            "Copy inputs into lasting buffers. A capture's private memory pool fixes the "
            "addresses of temporaries.",
        )
