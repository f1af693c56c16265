"""Why a launch was not replayed, and what to do about it."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from cgshim.tables import rows


class Reason(NamedTuple):
    key: str
    meaning: str
    remedy: str

    @property
    def has_remedy(self) -> bool:
        return not self.remedy.startswith("Nothing")


@cache
def reasons() -> dict[str, Reason]:
    return {row[2]: Reason(*row[2:]) for row in rows("reasons.def")}


def reason(key: str) -> Reason:
    unknown = Reason(key, "a reason that this release does not know", "Upgrade cgshim.")
    return reasons().get(key, unknown)
