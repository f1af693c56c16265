"""The `timing` object of the stats: how long a step takes, and what bounds it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cgshim.report.fields import Fields
from cgshim.terminal import count, duration

_BOUNDS = ("the host", "the GPU", "other waits")
_FULL_QUEUE_SHARE = 0.1  # less may be a thread that has lost its core


@dataclass(frozen=True)
class Timing:
    step_launches: float  # a mean; 0 if no step repeats
    launches: int
    time_ns: int
    parts_ns: tuple[int, ...]  # in the order of _BOUNDS
    full_queue_ns: int
    window_paces: tuple[float, ...]

    @classmethod
    def read(cls, stats: Fields) -> Timing | None:
        record = stats.child("timing")
        launches, time_ns = record.number("launches"), record.number("time_ns")
        if not (launches and time_ns):
            return None
        paces = tuple(
            window.number("time_ns") / window.number("launches")
            for window in record.children("windows")
            if window.number("launches")
        )
        return cls(
            step_launches=record.number("step_ns") * launches / time_ns,
            launches=launches,
            time_ns=time_ns,
            parts_ns=tuple(map(record.number, ("host_ns", "gpu_ns", "other_ns"))),
            full_queue_ns=record.number("full_queue_ns"),
            window_paces=paces or (time_ns / launches,),
        )

    @classmethod
    def pool(cls, runs: Sequence[Timing]) -> Timing:
        """Several runs of one program, as if they were one."""
        return cls(
            step_launches=next((run.step_launches for run in runs if run.step_launches), 0),
            launches=sum(run.launches for run in runs),
            time_ns=sum(run.time_ns for run in runs),
            parts_ns=tuple(map(sum, zip(*(run.parts_ns for run in runs)))),
            full_queue_ns=sum(run.full_queue_ns for run in runs),
            window_paces=tuple(pace for run in runs for pace in run.window_paces),
        )

    @property
    def pace(self) -> float:
        """Nanoseconds from one launch to the next."""
        return self.time_ns / self.launches

    @property
    def bound(self) -> str:
        """A host that keeps filling the driver's queue would gain nothing by being faster."""
        largest = _BOUNDS[self.parts_ns.index(max(self.parts_ns))]
        is_held_back = self.full_queue_ns > _FULL_QUEUE_SHARE * self.time_ns
        return "the GPU" if is_held_back and largest == "the host" else largest

    @property
    def mostly_waits_for_others(self) -> bool:
        return 2 * self.parts_ns[-1] > self.time_ns

    def time_of(self, launches: float) -> str:
        """With the fastest and the slowest window, if there are several."""
        text = duration(self.pace * launches)
        if len(self.window_paces) < 2:
            return text
        low, high = min(self.window_paces), max(self.window_paces)
        return f"{text} ({duration(low * launches)} to {duration(high * launches)})"

    @property
    def shares(self) -> str:
        host, gpu, other = (f"{part / self.time_ns:.0%}" for part in self.parts_ns)
        return f"{host} on the host, {gpu} waiting for the GPU, {other} in other waits"


def leading(first: Timing | None, second: Timing | None) -> Timing | None:
    """Of two processes', the one that stands for the job. Ranks keep in step, so the first does."""
    if first and second:
        return second if second.launches > 2 * first.launches else first
    return first or second


def describe(timing: Timing | None) -> Iterator[str]:
    if not timing:
        return
    if timing.step_launches:
        step = count(round(timing.step_launches), "launch")
        yield f"a step of {step} takes {timing.time_of(timing.step_launches)}"
    else:
        yield f"no step repeats; a launch comes every {timing.time_of(1)}"
    yield f"bound by {timing.bound}: {timing.shares}"
    if timing.mostly_waits_for_others:
        yield "  look at data loading, I/O, locks and busy cores: cgshim cannot shorten those waits"
