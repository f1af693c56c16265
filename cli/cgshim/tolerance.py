"""Compares lines whose numbers may differ a little."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

# Digits inside a word, a hash or a version are text.
_NUMBER = re.compile(
    r"((?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![a-zA-Z]*\d|\.\d))", re.ASCII
)
_WHOLE = re.compile(r"[-+]?\d+")


def _changed_numbers(first: str, second: str) -> list[tuple[float, float]] | None:
    """None if anything else differs but spaces, which pad numbers. Counts must be equal."""
    ours, theirs = _NUMBER.split(first), _NUMBER.split(second)
    if [text.split() for text in ours[::2]] != [text.split() for text in theirs[::2]]:
        return None
    changed = [(a, b) for a, b in zip(ours[1::2], theirs[1::2]) if a != b]
    if any(_WHOLE.fullmatch(a) and _WHOLE.fullmatch(b) for a, b in changed):
        return None
    pairs = [(float(a), float(b)) for a, b in changed]
    return pairs if all(math.isfinite(a - b) for a, b in pairs) else None


def relative_gap(first: str, second: str) -> float:
    """The least relative tolerance under which the lines agree. It is infinite if there is none."""
    pairs = _changed_numbers(first, second)
    if pairs is None:
        return math.inf
    return max((abs(a - b) / max(abs(a), abs(b)) for a, b in pairs if a != b), default=0)


@dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: float

    def allows(self, first: str, second: str) -> bool:
        pairs = _changed_numbers(first, second)
        return pairs is not None and all(
            math.isclose(a, b, rel_tol=self.relative, abs_tol=self.absolute) for a, b in pairs
        )
