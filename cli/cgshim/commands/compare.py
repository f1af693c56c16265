"""Run a program with and without the library; compare its output and its time.

The two alternate, at least twice each, so that a program which differs from itself is noticed.
Standard output, the exit status and any named files are compared. Times are for the whole
process, start-up included.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from cgshim import child
from cgshim.commands import options
from cgshim.errors import UserError
from cgshim.gather import Gathering, scratch_folder
from cgshim.preload import without_library
from cgshim.report.advice import headline
from cgshim.report.model import total
from cgshim.terminal import count, printable, say, shared_start, shorten, show
from cgshim.trial import Trial, run_trial

EXAMPLES = (
    "cgshim compare -- python train.py",
    r"cgshim compare --ignore '[0-9.]+ ms' --file model.pt -- python train.py",
)

SAME, DIFFERENT, UNDECIDED = 0, 1, 3


@dataclass(frozen=True)
class _Run:
    trial: Trial
    digests: Mapping[str, str]


@dataclass(frozen=True)
class _Item:
    """One thing that every run produced: a line, a file or the exit status."""

    name: str
    plain: Sequence[str]
    shimmed: Sequence[str]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--runs",
        type=options.at_least(2),
        default=2,
        metavar="N",
        help="Run it N times each way. Default: 2.",
    )
    parser.add_argument(
        "--ignore",
        type=_pattern,
        action="append",
        default=[],
        metavar="REGEX",
        help="Leave out text that matches, such as timings. May be repeated.",
    )
    parser.add_argument(
        "--file",
        action="append",
        default=[],
        help="Also compare this file, which each run writes. May be repeated.",
    )
    parser.add_argument(
        "--input",
        default=os.devnull,
        metavar="FILE",
        help="Give each run this standard input. Default: none.",
    )
    options.add_knobs(parser)
    options.add_program(parser)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def main(arguments: argparse.Namespace) -> int:
    environment = options.environment(arguments)
    plain: list[_Run] = []
    shimmed: list[_Run] = []
    with scratch_folder() as scratch:
        for index in range(arguments.runs):
            gathering = Gathering(environment, scratch)
            turn = f"run {index + 1} of {arguments.runs}"
            plain.append(_run(arguments, without_library(environment), scratch, f"{turn} without"))
            _require_success(plain[-1].trial)
            shimmed.append(_run(arguments, gathering.environment, scratch, f"{turn} with"))
        for line in shimmed[-1].trial.library_log()[:10]:
            say(line)
        status = _judge(_items(plain, shimmed, arguments.ignore), arguments.runs)
        processes = gathering.processes()
    if all(run.trial.status == 0 for run in shimmed):
        show("Speed", _speed(_seconds(plain), _seconds(shimmed)))
    show("Replayed", headline(total(processes)) if processes else "nothing: no process wrote stats")
    return status


def _run(
    arguments: argparse.Namespace, environment: Mapping[str, str], scratch: Path, name: str
) -> _Run:
    command = options.program(arguments)
    before = {path: _modified(path) for path in arguments.file}
    say(f"{name} cgshim ...")
    trial = run_trial(command, environment, scratch, arguments.input)
    say(f"{name} cgshim {child.describe(trial.status)} after {trial.seconds:.2f} s")
    if trial.status != 0:
        for line in trial.last_errors()[-5:]:
            say(f"  | {line}")
        return _Run(trial, dict.fromkeys(before, "(the run failed)"))
    for path, modified in before.items():
        if _modified(path) == modified:
            raise UserError(f"{name} cgshim did not write {path}")
    return _Run(trial, {path: _digest(path) for path in before})


def _require_success(trial: Trial) -> None:
    if trial.status != 0:
        raise UserError("the program fails without cgshim, so there is nothing to compare")


def _modified(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return f"SHA-256 {digest.hexdigest()}"


def _lines(run: _Run, ignored: Sequence[re.Pattern[str]]) -> Iterator[str]:
    with run.trial.stdout.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        for line in file:
            kept = line
            for pattern in ignored:
                kept = pattern.sub("", kept)
            if kept == line or kept.strip():
                yield kept


def _items(
    plain: Sequence[_Run], shimmed: Sequence[_Run], ignored: Sequence[re.Pattern[str]]
) -> Iterator[_Item]:
    runs = [*plain, *shimmed]

    def item(name: str, values: Sequence[str]) -> _Item:
        return _Item(name, values[: len(plain)], values[len(plain) :])

    if any(run.trial.status for run in shimmed):
        yield item("the exit", [child.describe(run.trial.status) for run in runs])
    outputs = zip_longest(*(_lines(run, ignored) for run in runs), fillvalue="(no more output)")
    for number, lines in enumerate(outputs, 1):
        yield item(f"line {number}", lines)
    for path in plain[0].digests:
        yield item(path, [run.digests[path] for run in runs])


def _judge(items: Iterator[_Item], runs: int) -> int:
    compared = varying = 0
    unsteady = changed = None
    for item in items:
        compared += 1
        if len(set(item.plain)) > 1:
            varying += 1
            unsteady = unsteady or item
        elif set(item.shimmed) != set(item.plain):
            changed = changed or item
    if unsteady and not (changed and changed.name == "the exit"):
        _explain_unsteady(unsteady, changed, f"{varying:,} of {count(compared, 'place')}")
        return UNDECIDED
    if changed:
        show("Output", f"DIFFERS under cgshim, first at {changed.name}:")
        _show_change(changed)
        return DIFFERENT
    if not compared:
        show("Output", "cannot tell: the program printed nothing. Name its results with --file.")
        return UNDECIDED
    show("Output", f"the same in all {2 * runs} runs")
    return SAME


def _explain_unsteady(unsteady: _Item, changed: _Item | None, extent: str) -> None:
    show(
        "Output",
        f"cannot tell: the program differs from itself without cgshim, in {extent}, "
        f"first at {unsteady.name}:",
    )
    _show_pair(("one run", "another"), unsteady.plain[0], unsteady.plain)
    if changed:
        show("", f"Under cgshim {changed.name} changed as well:")
        _show_change(changed)
    else:
        show("", "Everything else is the same under cgshim.")
    show(
        "Try",
        "--ignore REGEX for timings. For numbers, fix the seeds and ask for deterministic "
        "kernels, as with torch.use_deterministic_algorithms(True).",
    )


def _show_change(item: _Item) -> None:
    _show_pair(("without", "with"), item.plain[0], item.shimmed)


def _show_pair(labels: tuple[str, str], first: str, others: Sequence[str]) -> None:
    second = next(other for other in others if other != first)
    start = max(shared_start(first, second) - 60, 0)
    for label, text in zip(labels, (first, second)):
        excerpt = ("..." if start else "") + printable(text[start:].removesuffix("\n"))
        print(f"{'':12}{label + ':':9}{shorten(excerpt, 160)}")


def _seconds(runs: Sequence[_Run]) -> list[float]:
    return sorted(run.trial.seconds for run in runs)


def _speed(plain: Sequence[float], shimmed: Sequence[float]) -> str:
    """Takes the best of each, since the first run also pays for cold caches."""
    ratio = plain[0] / shimmed[0]
    times = f"{plain[0]:.2f} s without, {shimmed[0]:.2f} s with; best of {len(plain)}"
    noise = max(plain[1] - plain[0], shimmed[1] - shimmed[0], 0.02)
    if abs(plain[0] - shimmed[0]) <= noise:
        return f"no clear difference: {ratio:.2f}x is within the noise ({times})"
    return f"{ratio:.2f}x faster ({times})" if ratio > 1 else f"slower, at {ratio:.2f}x ({times})"
