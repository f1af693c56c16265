"""Run a program with and without the library; compare its output and its time.

The two alternate, at least twice each, so that a program which differs from itself is noticed.
Standard output, the exit status and any named files are compared.

It gives the time of a step in the steady state both ways, and that of the whole process. To time
the steps without cgshim, each turn has a third run, under CGSHIM_MODE=off.

With --bisect, further runs narrow a difference to shortcuts, graphs or holding, and then to the
kernels. The setting that mends it is confirmed by runs, and printed for pasting into a shell.
"""

from __future__ import annotations

import argparse
import math
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from shutil import copyfileobj

from cgshim import speed
from cgshim.bisection.runner import Runner
from cgshim.bisection.search import Search, Unsteady
from cgshim.bisection.verdict import show_verdict
from cgshim.commands import options
from cgshim.commands.switches import Switch
from cgshim.errors import UserError
from cgshim.gather import Gathering, scratch_folder
from cgshim.preload import without_library
from cgshim.report.advice import headline
from cgshim.report.model import total
from cgshim.report.timing import Timing
from cgshim.results import NOT_WRITTEN, Program, Run
from cgshim.terminal import count, printable, say, shared_start, shorten, show
from cgshim.tolerance import Tolerance, relative_gap
from cgshim.trial import Trial

EXAMPLES = (
    "cgshim compare -- python train.py",
    r"cgshim compare --ignore '[0-9.]+ ms' --file model.pt -- python train.py",
    "cgshim compare --tolerance 1e-4 -- python train.py",
    "cgshim compare --bisect -- python train.py",
)

SAME, DIFFERENT, UNDECIDED = 0, 1, 3

_TIMEOUT_FACTOR = 5
_TIMEOUT_MARGIN = 10  # seconds
_STEADYING = (
    "--ignore REGEX for timings. For numbers, fix the seeds and ask for deterministic "
    "kernels, as with torch.use_deterministic_algorithms(True), or allow a --tolerance."
)
_ROUNDING = 0.01  # numbers that differ by more are timings, or random
_ONLY_TIMING = {"CGSHIM_MODE": "off", "CGSHIM_STATS": "", "CGSHIM_DUMP": ""}


@dataclass(frozen=True)
class _Item:
    """One thing that every run produced: a line, a file or the exit status."""

    name: str
    plain: Sequence[str]
    shimmed: Sequence[str]


@dataclass
class _Timings:
    """Of the runs that had enough launches to be timed."""

    plain: list[Timing] = field(default_factory=list)
    shimmed: list[Timing] = field(default_factory=list)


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
        help="Leave out text that matches, such as timings, in the output and in text files. May "
        "be repeated.",
    )
    parser.add_argument(
        "--tolerance",
        type=_fraction_option,
        metavar="FRACTION",
        help="Let numbers in the output and in text files differ by this part of their size, such "
        "as 1e-4 or 0.01%%. Whole numbers must still be equal.",
    )
    parser.add_argument(
        "--abs-tolerance",
        type=_number_option,
        metavar="NUMBER",
        help="Let them differ by this much, as those near zero need.",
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
        help="Give each run this standard input, or with - a copy of ours. Default: none.",
    )
    parser.add_argument(
        "--bisect",
        action=Switch,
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
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # as for grep's [[:digit:]], which would match nothing
            return re.compile(text)
    except (re.error, Warning) as error:
        problem = f"{text!r} is not a regular expression of Python's: {error}"
        raise argparse.ArgumentTypeError(problem) from None


def _seconds_option(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?|\.[0-9]+", text.strip()) or not float(text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not allowed; use a number of seconds above 0"
        )
    return float(text)


def _number_option(text: str) -> float:
    if not re.fullmatch(r"([0-9]{1,99}\.?|\.[0-9])[0-9]{0,99}([eE][-+]?[0-9]{1,2})?", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not allowed; use a number such as 1e-4")
    return float(text)


def _fraction_option(text: str) -> float:
    number, percent, rest = text.strip().partition("%")
    fraction = _number_option(text if rest else number) / (100 if percent else 1)
    if fraction >= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not allowed; use less than 1, or than 100%")
    return fraction


def _input(name: str, scratch: Path) -> str:
    """A pipe can be read only once."""
    if name != "-" and not Path(name).is_fifo():
        return name
    source = 0 if name == "-" else name
    with open(source, "rb", closefd=name != "-") as pipe, (scratch / "input").open("wb") as copy:
        copyfileobj(pipe, copy)
    return copy.name


def _program(arguments: argparse.Namespace, scratch: Path) -> Program:
    bounds = (arguments.tolerance, arguments.abs_tolerance)
    tolerance = None if bounds == (None, None) else Tolerance(*(bound or 0 for bound in bounds))
    command = options.program(arguments)
    stdin = _input(arguments.input, scratch)
    return Program(command, stdin, arguments.file, arguments.ignore, tolerance)


def main(arguments: argparse.Namespace) -> int:
    environment = options.environment(arguments)
    plain: list[Run] = []
    shimmed: list[Run] = []
    timings = _Timings()
    with scratch_folder() as scratch:
        program = _program(arguments, scratch)
        for index in range(arguments.runs):
            gathering = Gathering(environment, scratch)
            turn = f"run {index + 1} of {arguments.runs}"
            without, under = f"{turn} without cgshim", f"{turn} with cgshim"
            plain.append(_run(program, without_library(environment), scratch, without, None))
            _require_success(plain[-1].trial)
            _require_files(plain[-1], without)
            timeout = _timeout(arguments, plain)
            shimmed.append(_run(program, gathering.environment, scratch, under, timeout))
            if not arguments.bisect:
                _require_files(shimmed[-1], under)
            processes = gathering.processes()
            if (timing := total(processes).timing) and shimmed[-1].trial.status == 0:
                timings.shimmed.append(timing)
                timings.plain += _time_plain_steps(program, environment, scratch, turn, timeout)
        for line in shimmed[-1].trial.library_log()[:10]:
            say(line)
        status = _judge(_items(program, plain, shimmed), arguments.runs, program.tolerance)
        if all(run.trial.status == 0 for run in shimmed):
            _show_steps(timings)
            show("Speed", speed.of_process(_seconds(plain), _seconds(shimmed)))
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
    if given and given < min(_seconds(plain)):
        raise UserError(f"even without cgshim the program takes longer than --timeout {given:g}")
    if given or not arguments.bisect:
        return given
    return _TIMEOUT_FACTOR * max(_seconds(plain)) + _TIMEOUT_MARGIN


def _run(
    program: Program,
    environment: Mapping[str, str],
    scratch: Path,
    name: str,
    timeout: float | None,
) -> Run:
    say(f"{name} ...")
    run = program.run(environment, scratch, timeout, name)
    say(f"{name} {run.trial.ending} after {run.trial.seconds:.2f} s")
    if run.trial.status != 0:
        for line in run.trial.last_errors()[-5:]:
            say(f"  | {line}")
    return run


def _time_plain_steps(
    program: Program,
    environment: Mapping[str, str],
    scratch: Path,
    turn: str,
    timeout: float | None,
) -> list[Timing]:
    """Only the library can time steps. Results are judged by the runs that truly lack it."""
    gathering = Gathering({**environment, **_ONLY_TIMING}, scratch)
    run = _run(program, gathering.environment, scratch, f"{turn} with cgshim only timing", timeout)
    timing = total(gathering.processes()).timing
    return [timing] if timing and run.trial.status == 0 else []


def _show_steps(timings: _Timings) -> None:
    if not timings.shimmed:
        show("Step", "not timed: the program launched too few kernels.")
    elif not timings.plain:
        show("Step", "not timed: the runs under CGSHIM_MODE=off gave no step time.")
    else:
        verdict, *sides = speed.of_step(Timing.pool(timings.plain), Timing.pool(timings.shimmed))
        show("Step", verdict)
        for side in sides:
            print(f"{'':12}{side}")


def _require_success(trial: Trial) -> None:
    if trial.status != 0:
        raise UserError("the program fails without cgshim, so there is nothing to compare")


def _require_files(run: Run, name: str) -> None:
    for path, digest in run.digests.items():
        if digest == NOT_WRITTEN:
            raise UserError(f"{name} did not write {path}")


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


def _judge(items: Iterator[_Item], runs: int, tolerance: Tolerance | None) -> int:
    compared = varying = 0
    gap = 0.0
    unsteady = changed = None
    for item in items:
        compared += 1
        if len(set(item.plain)) > 1:
            varying += 1
            gap = max(gap, *(relative_gap(item.plain[0], other) for other in item.plain))
            unsteady = unsteady or item
        elif set(item.shimmed) != set(item.plain):
            changed = changed or item
    if unsteady and not (changed and changed.name == "the exit"):
        _explain_unsteady(unsteady, changed, f"{varying:,} of {count(compared, 'place')}")
        show("Try", _steadying(gap))
        return UNDECIDED
    if changed:
        show("Output", f"DIFFERS under cgshim, first at {changed.name}:")
        _show_change(changed)
        return DIFFERENT
    if not compared:
        show("Output", "cannot tell: the program printed nothing to compare on standard output.")
        show("Try", "--file FILE for results in a file, or sh -c '... 2>&1' for a log.")
        return UNDECIDED
    show(
        "Output",
        f"the same in all {2 * runs} runs" + (", within the tolerance" if tolerance else ""),
    )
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


def _steadying(gap: float) -> str:
    if not 0 < gap < _ROUNDING:
        return _STEADYING
    enough = 10.0 ** math.ceil(math.log10(2 * gap))
    return f"--tolerance {enough:g}: only numbers differ, by up to {gap:.2g} of their size."


def _show_change(item: _Item) -> None:
    _show_pair(("without", "with"), item.plain[0], item.shimmed)


def _show_pair(labels: tuple[str, str], first: str, others: Sequence[str]) -> None:
    second = next(other for other in others if other != first)
    start = max(shared_start(first, second) - 60, 0)
    for label, text in zip(labels, (first, second)):
        excerpt = ("..." if start else "") + printable(text[start:].removesuffix("\n"))
        print(f"{'':12}{label + ':':9}{shorten(excerpt, 160)}")


def _seconds(runs: Sequence[Run]) -> list[float]:
    return [run.trial.seconds for run in runs]
