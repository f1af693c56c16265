"""Finds kernels whose exclusion mends a difference, and of which none can be spared."""

from __future__ import annotations

from collections.abc import Sequence

from cgshim.bisection import globs
from cgshim.bisection.evidence import FINAL_RISK, STEP_RISK, Evidence, Setting
from cgshim.bisection.globs import Kernel
from cgshim.terminal import say, shorten

EXCLUDE = "CGSHIM_EXCLUDE"


class Suspects:
    """The program's kernels, less those that the user excludes already."""

    def __init__(self, kernels: Sequence[Kernel], own_globs: str) -> None:
        self._own_globs = own_globs
        self.kernels = sorted({k for k in kernels if not globs.excludes(own_globs, k)})

    def excluding(self, found: Sequence[Kernel], first: int = 0) -> Setting:
        """Excludes the kernels found, the `first` few of all, and the user's own."""
        named = globs.naming(found, self.kernels)
        covered = globs.covering(self.kernels[:first], self.kernels)
        return {EXCLUDE: globs.join([self._own_globs, *named, *covered])}


def find(suspects: Suspects, evidence: Evidence) -> list[Kernel]:
    """Returns none if excluding every suspect does not mend the difference.

    A binary search finds the fewest kernels from the start of the list that mend it. The last of
    them is needed, and any others that are needed come before it. So it is set aside, and the
    search goes on among those. That takes about log2(n) settings for each kernel found, and no
    setting names more than one range of kernels.
    """
    found: list[int] = []

    def mends(first: int, risk: float) -> bool:
        kernels = [suspects.kernels[index] for index in found]
        return evidence.mends(suspects.excluding(kernels, first), risk)

    too_few = 0
    while True:
        limit = enough = found[-1] if found else len(suspects.kernels)
        while enough - too_few > 1:
            say(f"bisect: {enough - too_few:,} kernels are in question")
            middle = (too_few + enough) // 2
            if mends(middle, STEP_RISK):
                enough = middle
            else:
                too_few = middle
        if enough > too_few:
            found.append(enough - 1)
            if mends(0, FINAL_RISK):
                return [suspects.kernels[index] for index in reversed(found)]
            if mends(enough - 1, FINAL_RISK):
                name = shorten(suspects.kernels[found[-1]].readable, 80)
                say(f"bisect: {name} is one, but excluding it is not enough")
                too_few = 0
                continue
            found.pop()
        # An earlier setting passed by luck: the kernel sought lies further on.
        if enough < limit:
            too_few = enough
        elif found:
            too_few = found.pop() + 1
        else:
            return []
