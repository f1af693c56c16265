"""Run a program with and without the library; compare its output and its time.

The two alternate, at least twice each, so that a program which differs from itself is noticed.
Standard output, the exit status and any named files are compared. Times are for the whole
process, start-up included.

With --bisect, further runs narrow a difference to shortcuts, graphs or holding, and then to the
kernels. The setting that mends it is confirmed by runs, and printed for pasting into a shell.
"""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cgshim.bisection.runner import Runner
from cgshim.bisection.search import Search, Unsteady
from cgshim.bisection.verdict import show_verdict
from cgshim.commands import options
from cgshim.errors import UserError
from cgshim.gather import Gathering, scratch_folder
from cgshim.preload import without_library
from cgshim.report.advice import headline
from cgshim.report.model import total
from cgshim.results import NOT_WRITTEN, Program, Run
from cgshim.terminal import count, printable, say, shared_start, shorten, show
from cgshim.trial import Trial

EXAMPLES = (
    "cgshim compare -- python train.py",
    r"cgshim compare --ignore '[0-9.]+ ms' --file model.pt -- python train.py",
    "cgshim compare --bisect -- python train.py",
)

SAME, DIFFERENT, UNDECIDED = 0, 1, 3

_TIMEOUT_FACTOR = 5
_TIMEOUT_MARGIN = 10  # seconds
_STEADYING = (
    "--ignore REGEX for timings. For numbers, fix the seeds and ask for deterministic "
    "kernels, as with torch.use_deterministic_algorithms(True)."
)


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
    parser.add_argument(
        "--bisect",
        action="store_true",
        help="Narrow a difference by repeated runs, and print the setting that mends it.",
    )
    parser.add_argument(
        "--max-runs",
        type=options.at_least(1),
        default=500,
        metavar="N",
        help="Let --bisect make at most N further runs. Default: 500.",
    )
    parser.add_argument(
        "--timeout",
        type=_seconds_option,
        metavar="SECONDS",
        help="Kill a run under cgshim after this long, and count it as a hang. Default: none, or "
        f"with --bisect {_TIMEOUT_FACTOR} times the slowest plain run plus {_TIMEOUT_MARGIN} s.",
    )
    options.add_knobs(parser)
    options.add_program(parser)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def _seconds_option(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?|\.[0-9]+", text.strip()) or not float(text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not allowed; use a number of seconds above 0"
        )
    return float(text)


def main(arguments: argparse.Namespace) -> int:
    environment = options.environment(arguments)
    program = Program(options.program(arguments), arguments.input, arguments.file, arguments.ignore)
    plain: list[Run] = []
    shimmed: list[Run] = []
    with scratch_folder() as scratch:
        for index in range(arguments.runs):
            gathering = Gathering(environment, scratch)
            turn = f"run {index + 1} of {arguments.runs}"
            plain.append(
                _run(program, without_library(environment), scratch, f"{turn} without", None)
            )
            _require_success(plain[-1].trial)
            _require_files(plain[-1], f"{turn} without")
            timeout = _timeout(arguments, plain)
            shimmed.append(_run(program, gathering.environment, scratch, f"{turn} with", timeout))
            if not arguments.bisect:
                _require_files(shimmed[-1], f"{turn} with")
        for line in shimmed[-1].trial.library_log()[:10]:
            say(line)
        status = _judge(_items(program, plain, shimmed), arguments.runs)
        processes = gathering.processes()
        if all(run.trial.status == 0 for run in shimmed):
            show("Speed", _speed(_seconds(plain), _seconds(shimmed)))
        show(
            "Replayed",
            headline(total(processes)) if processes else "nothing: no process wrote stats",
        )
        if not arguments.bisect:
            return status
        runner = Runner(
            program, plain[0], gathering.environment, scratch, timeout, arguments.max_runs
        )
        return _bisect(runner, status, plain, shimmed)


def _timeout(arguments: argparse.Namespace, plain: Sequence[Run]) -> float | None:
    given: float | None = arguments.timeout
    if given or not arguments.bisect:
        return given
    return _TIMEOUT_FACTOR * _seconds(plain)[-1] + _TIMEOUT_MARGIN


def _run(
    program: Program,
    environment: Mapping[str, str],
    scratch: Path,
    name: str,
    timeout: float | None,
) -> Run:
    say(f"{name} cgshim ...")
    run = program.run(environment, scratch, timeout)
    say(f"{name} cgshim {run.trial.ending} after {run.trial.seconds:.2f} s")
    if run.trial.status != 0:
        for line in run.trial.last_errors()[-5:]:
            say(f"  | {line}")
    return run


def _require_success(trial: Trial) -> None:
    if trial.status != 0:
        raise UserError("the program fails without cgshim, so there is nothing to compare")


def _require_files(run: Run, name: str) -> None:
    for path, digest in run.digests.items():
        if digest == NOT_WRITTEN:
            raise UserError(f"{name} cgshim did not write {path}")


def _items(program: Program, plain: Sequence[Run], shimmed: Sequence[Run]) -> Iterator[_Item]:
    for name, values in program.results([*plain, *shimmed]):
        yield _Item(name, values[: len(plain)], values[len(plain) :])


def _bisect(runner: Runner, status: int, plain: Sequence[Run], shimmed: Sequence[Run]) -> int:
    if any(map(runner.difference, plain[1:])):
        show("Bisect", "not tried: the program differs from itself without cgshim.")
    elif status != DIFFERENT:
        show("Bisect", "there is no difference to narrow. A rare one may show with more --runs.")
    else:
        differed = [bool(runner.difference(run)) for run in shimmed]
        try:
            show_verdict(Search(runner, differed).run(), runner.environment)
        except Unsteady as unsteady:
            show("Bisect", f"stopped: the program differs from itself without cgshim, {unsteady}.")
            show("Try", _STEADYING)
            return UNDECIDED
    return status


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
    show("Try", _STEADYING)


def _show_change(item: _Item) -> None:
    _show_pair(("without", "with"), item.plain[0], item.shimmed)


def _show_pair(labels: tuple[str, str], first: str, others: Sequence[str]) -> None:
    second = next(other for other in others if other != first)
    start = max(shared_start(first, second) - 60, 0)
    for label, text in zip(labels, (first, second)):
        excerpt = ("..." if start else "") + printable(text[start:].removesuffix("\n"))
        print(f"{'':12}{label + ':':9}{shorten(excerpt, 160)}")


def _seconds(runs: Sequence[Run]) -> list[float]:
    return sorted(run.trial.seconds for run in runs)


def _speed(plain: Sequence[float], shimmed: Sequence[float]) -> str:
    """Takes the best of each, since the first run also pays for cold caches."""
    ratio = plain[0] / shimmed[0]
    times = f"{plain[0]:.2f} s without, {shimmed[0]:.2f} s with; best of {len(plain)}"
    noise = max(plain[1] - plain[0], shimmed[1] - shimmed[0], 0.02)
    if abs(plain[0] - shimmed[0]) <= noise:
        return f"no clear difference: {ratio:.2f}x is within the noise ({times})"
    return f"{ratio:.2f}x faster ({times})" if ratio > 1 else f"slower, at {ratio:.2f}x ({times})"
