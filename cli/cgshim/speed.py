"""Says how the times of runs with and without the library compare."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cgshim.report.timing import Timing
from cgshim.terminal import count, duration

_PROCESS_NOISE = 0.02  # seconds
_STEP_NOISE = 0.01  # of a step


def _verdict(ratio: float, is_clear: bool) -> str:
    if not is_clear:
        return f"no clear difference: {ratio:.2f}x is within the noise"
    return f"{ratio:.2f}x faster" if ratio > 1 else f"slower, at {ratio:.2f}x"


def of_process(plain: Sequence[float], shimmed: Sequence[float]) -> str:
    """Takes the best of each, since the first run also pays for cold caches."""
    plain, shimmed = sorted(plain), sorted(shimmed)
    noise = max(plain[1] - plain[0], shimmed[1] - shimmed[0], _PROCESS_NOISE)
    verdict = _verdict(plain[0] / shimmed[0], abs(plain[0] - shimmed[0]) > noise)
    times = f"{plain[0]:.2f} s without, {shimmed[0]:.2f} s with; best of {len(plain)}"
    return f"{verdict} for the whole process ({times})"


def _middle_half(timing: Timing) -> tuple[float, float]:
    paces = sorted(timing.window_paces)
    quarter = len(paces) // 4
    return paces[quarter], paces[-1 - quarter]


def _is_clearly_faster(first: Timing, second: Timing) -> bool:
    """In most windows, and not only by a stall in one."""
    return (
        first.pace < second.pace * (1 - _STEP_NOISE)
        and _middle_half(first)[1] < _middle_half(second)[0]
    )


def of_step(plain: Timing, shimmed: Timing) -> Iterator[str]:
    """Both sides are given for one number of launches, in case they found different steps."""
    step = shimmed.step_launches or plain.step_launches
    launches = step or 1000
    is_clear = _is_clearly_faster(plain, shimmed) or _is_clearly_faster(shimmed, plain)
    unit = f"step of {count(round(step), 'launch')}" if step else f"{launches:,} launches"
    saved = (plain.pace - shimmed.pace) * launches
    change = f": {duration(abs(saved))} {'saved' if saved > 0 else 'lost'}" if is_clear else ""
    yield f"{_verdict(plain.pace / shimmed.pace, is_clear)}{change} in each {unit}"
    for label, timing in (("without", plain), ("with", shimmed)):
        yield f"{label + ':':9}{timing.time_of(launches)}, bound by {timing.bound}"
