"""Narrows a difference to a part of the library, and then to kernels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cgshim.bisection import culprits, globs
from cgshim.bisection.culprits import EXCLUDE, Suspects
from cgshim.bisection.evidence import FINAL_RISK, STEP_RISK, Evidence, Setting
from cgshim.bisection.globs import Kernel
from cgshim.bisection.runner import OutOfRuns, Runner
from cgshim.knobs import LONGEST_VALUE, knobs
from cgshim.terminal import count, say

_MODE = "CGSHIM_MODE"
_NO_SHORTCUTS = {"CGSHIM_SHORTCUTS": "off"}
_MOST_MEASURING_RUNS = 20
_FEWEST_CONFIRMING_RUNS = 5


class Unsteady(Exception):
    """The program differs from itself. The message says where."""


class Part(NamedTuple):
    """Something that the library does, and the setting that stops it."""

    name: str
    off: Setting
    # The mode in which to look for kernels. Under auto, excluding any kernel can change how the
    # others are sent, and so hide the fault of another.
    steady_mode: str = ""


@dataclass
class Verdict:
    """What is known so far. `setting` has been confirmed, unless it is empty."""

    evidence: Evidence
    part: Part | None = None
    setting: Setting = field(default_factory=dict)
    kernels: Sequence[Kernel] = ()
    kernels_launched: int = 0
    why_no_kernels: str = ""
    ran_out: bool = False


class Search:
    def __init__(self, runner: Runner, differed: Sequence[bool]) -> None:
        """`differed` tells of each of the comparison's runs under the library."""
        self._runner = runner
        self._compared = self._plain_runs = len(differed)
        self._evidence = Evidence(runner.differs, differed)
        self._verdict = Verdict(self._evidence)

    def run(self) -> Verdict:
        try:
            self._evidence.measure(_MOST_MEASURING_RUNS)
            self._require_steady()
            for part in self._parts():
                if self._confirms(part.off):
                    self._verdict = Verdict(self._evidence, part, part.off)
                    self._narrow(part)
                    # Those runs may have shown the difference to be rarer than it seemed.
                    if self._confirms(part.off):
                        break
                    self._verdict = Verdict(self._evidence)
            self._require_steady()
        except OutOfRuns:
            self._verdict.ran_out = True
        return self._verdict

    def _knob(self, name: str) -> str:
        return knobs()[name].value(self._runner.environment)

    def _confirms(self, setting: Setting) -> bool:
        fewest = max(_FEWEST_CONFIRMING_RUNS, self._compared)
        return self._evidence.mends(setting, FINAL_RISK, fewest)

    def _require_steady(self) -> None:
        """A program that differs from itself now and then looks just like a rare fault of ours."""
        while self._plain_runs < self._evidence.runs_needed(FINAL_RISK):
            self._plain_runs += 1
            if place := self._runner.plain_difference():
                raise Unsteady(f"at {place} in run {self._plain_runs}")

    def _parts(self) -> Iterator[Part]:
        """From the least that could be given up to the most, leaving out what is off already."""
        mode = self._knob(_MODE)
        if mode not in ("observe", "off"):
            has_shortcuts = self._knob("CGSHIM_SHORTCUTS") == "on"
            if self._knob("CGSHIM_REALIGN") == "copy":
                yield Part("aligned copies", {"CGSHIM_REALIGN": "rebind"})
            if has_shortcuts:
                yield Part("shortcuts", _NO_SHORTCUTS)
            if mode != "direct":
                yield Part("graphs", {_MODE: "direct"}, "graph")
            if mode != "direct" and has_shortcuts:
                yield Part("graphs and shortcuts", {_MODE: "direct", **_NO_SHORTCUTS}, "graph")
            yield Part("holding", {_MODE: "observe"}, "direct")
        if mode != "off":
            yield Part("watching the program's calls", {_MODE: "off"})

    def _narrow(self, part: Part) -> None:
        if part.off.get(_MODE) == "off":
            return
        # Excluding kernels takes the place of the mode, but not of the other half of a pair.
        rest = _NO_SHORTCUTS if len(part.off) > 1 else {}
        try:
            self._verdict.why_no_kernels = self._find_kernels(part, rest)
        except globs.TooLong:
            self._verdict.why_no_kernels = (
                f"the globs for them do not fit in the {LONGEST_VALUE:,} bytes of {EXCLUDE}"
            )

    def _find_kernels(self, part: Part, rest: Setting) -> str:
        """Completes the verdict, or returns why not."""
        own_globs = self._knob(EXCLUDE)
        say(f"bisect: the cause is {part.name}; looking for the kernels")
        if not self._evidence.mends({**rest, EXCLUDE: globs.join([own_globs, "*"])}, STEP_RISK):
            return "the difference stays with every kernel excluded"
        launched = self._runner.kernels()
        suspects = Suspects(launched, own_globs)
        if not suspects.kernels:
            return "the library listed no kernel that could be excluded"
        for evidence in self._evidence_to_try(part, rest):
            found = culprits.find(suspects, evidence)
            if found and self._confirms(setting := {**rest, **suspects.excluding(found)}):
                # A glob cannot tell some names apart, so it may take in more than was found.
                kernels = [k for k in suspects.kernels if globs.excludes(setting[EXCLUDE], k)]
                self._verdict = Verdict(self._evidence, part, setting, kernels, len(launched))
                return ""
        return f"no choice among the {count(len(suspects.kernels), 'kernel')} listed mended it"

    def _evidence_to_try(self, part: Part, rest: Setting) -> Iterator[Evidence]:
        """Looks in the steady mode if the difference shows there, then in the user's."""
        if part.steady_mode not in ("", self._knob(_MODE)):
            yield from self._under({**rest, _MODE: part.steady_mode})
        if rest:
            yield from self._under(rest)
        else:
            yield self._evidence

    def _under(self, base: Setting) -> Iterator[Evidence]:
        """Its runs are counted apart, since the difference may show at another rate."""
        evidence = Evidence(lambda setting: self._runner.differs({**base, **setting}))
        evidence.measure(self._evidence.runs_needed(FINAL_RISK))
        if evidence.refutes({}):
            yield evidence
