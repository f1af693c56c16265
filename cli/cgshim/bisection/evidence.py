"""Decides from repeated runs whether a setting mends a difference that may show only at times."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

Setting = Mapping[str, str]  # knobs, on top of the user's own
_Key = frozenset[tuple[str, str]]

# The chance that we accept of taking a setting for a mend when it is none. A wrong step of the
# search is noticed and taken back later, so it may be made on less evidence.
STEP_RISK = 0.1
FINAL_RISK = 0.005

_ENOUGH_DIFFERENCES = 4


class Evidence:
    """One run that differs refutes a setting. Runs that are the same only make it likelier."""

    def __init__(self, differs: Callable[[Setting], bool], earlier: Sequence[bool] = ()) -> None:
        """`earlier` tells of runs already made with no setting: whether each differed."""
        self._differs = differs
        self._same: Counter[_Key] = Counter()
        self._different: Counter[_Key] = Counter()
        for differed in earlier:
            self._record({}, differed)

    def _record(self, setting: Setting, differed: bool) -> None:
        (self._different if differed else self._same)[frozenset(setting.items())] += 1

    def runs(self, setting: Setting) -> int:
        key = frozenset(setting.items())
        return self._same[key] + self._different[key]

    def refutes(self, setting: Setting) -> bool:
        return frozenset(setting.items()) in self._different

    def frequency(self) -> tuple[int, int]:
        """How many runs differed, and of how many, with the settings known not to mend."""
        differed = sum(self._different.values())
        return differed, differed + sum(self._same[key] for key in self._different)

    def measure(self, most_runs: int) -> None:
        """Learns how often the difference shows, which saves runs at every later step."""
        while self.frequency()[0] < _ENOUGH_DIFFERENCES and self.runs({}) < most_runs:
            self._record({}, self._differs({}))

    def luck(self, runs: int) -> float:
        """The chance that the difference is there and yet hides for this many runs in a row.

        Its true rate is unknown, so each factor is Laplace's rule of succession.
        """
        differed, total = self.frequency()
        chance = 1.0
        for run in range(total, total + runs):
            chance *= (run - differed + 1) / (run + 2)
        return chance

    def runs_needed(self, risk: float) -> int:
        runs = 1
        while self.luck(runs) > risk:
            runs += 1
        return runs

    def mends(self, setting: Setting, risk: float, fewest_runs: int = 1) -> bool:
        """Earlier runs count, so asking again makes only those that are still lacking."""
        needed = max(self.runs_needed(risk), fewest_runs)
        while not self.refutes(setting) and self.runs(setting) < needed:
            self._record(setting, self._differs(setting))
        return not self.refutes(setting)
