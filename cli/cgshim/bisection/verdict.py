"""Prints what a bisection found."""

from __future__ import annotations

import shlex
from collections.abc import Mapping

from cgshim.bisection.evidence import Setting
from cgshim.bisection.search import Verdict
from cgshim.knobs import knobs
from cgshim.terminal import count, percent, printable, shorten, show

_INDENT = " " * 12


def show_verdict(verdict: Verdict, environment: Mapping[str, str]) -> None:
    if verdict.part:
        show(
            "Cause",
            f"{verdict.part.name}: the difference goes away with {_words(verdict.part.off)}",
        )
        _show_kernels(verdict)
        show("Mend", _confidence(verdict))
        # Never wrapped or shortened, so that it can be pasted.
        print(f"{_INDENT}export {_words({**_own_knobs(environment), **verdict.setting})}")
    elif not verdict.ran_out:
        show(
            "Cause",
            "not found: the difference stays with CGSHIM_MODE=off, so no setting mends it. "
            "The program may depend on LD_PRELOAD, or on where libraries are loaded.",
        )
    if verdict.ran_out:
        differed, runs = verdict.evidence.frequency()
        show(
            "Bisect",
            f"stopped unfinished at --max-runs. The difference showed in {differed:,} of "
            f"{count(runs, 'run')}.",
        )


def _words(setting: Setting) -> str:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in setting.items())


def _own_knobs(environment: Mapping[str, str]) -> Setting:
    """The mend was confirmed with these, and some may have come as options."""
    return {
        name: knob.value(environment)
        for name, knob in knobs().items()
        if knob.kind != "file" and knob.value(environment) != knob.default
    }


def _show_kernels(verdict: Verdict) -> None:
    if verdict.why_no_kernels:
        show("Kernels", f"none named: {verdict.why_no_kernels}")
    if verdict.kernels:
        show("Kernels", f"{len(verdict.kernels):,} of {verdict.kernels_launched:,} to exclude:")
    for kernel in verdict.kernels:
        symbol = "" if kernel.symbol == kernel.readable else f" ({shorten(kernel.symbol, 80)})"
        print(_INDENT + printable(kernel.readable + symbol))


def _confidence(verdict: Verdict) -> str:
    evidence = verdict.evidence
    confirming = evidence.runs(verdict.setting)
    differed, runs = evidence.frequency()
    luck = percent(max(round(evidence.luck(confirming) * 10_000), 1), 10_000)
    return (
        f"With this setting all {count(confirming, 'run')} were the same as without cgshim. "
        f"Unmended, {differed:,} of {count(runs, 'run')} differed; at that rate the chance of "
        f"{confirming:,} the same by luck is {luck}."
    )
