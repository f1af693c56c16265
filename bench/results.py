"""What each process measured, and the figures drawn from that."""

import math
import operator
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from bench.catalog import Contender

# From best to worst.
SAME = "same"
SAME_IF_DETERMINISTIC = "same*"
UNSETTLED = "unsettled"
DIFFERENT = "DIFFERENT"

FEWEST_SAMPLES = 2  # for a variance


@dataclass
class Run:
    """One process in one heat. The lists have an entry for each round."""

    contender: str
    baseline: str
    plain: bool
    exact: bool  # whether it must give the plain program's bits
    error: str | None = None
    step_seconds: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)
    host_mb: float | None = None
    device_mb: float | None = None
    digest: str | None = None
    stats: dict[str, Any] | None = None
    samples: str | None = None

    @staticmethod
    def of(contender: Contender, error: str | None = None) -> "Run":
        exact = contender.is_plain or contender.is_shim
        return Run(contender.name, contender.baseline, contender.is_plain, exact, error)


Heats = Sequence[Sequence[Run]]


def median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def runs_of(name: str, heats: Heats) -> list[Run]:
    return [run for heat in heats for run in heat if run.contender == name]


def paired_ratios(name: str, reference: str, heats: Heats) -> list[float]:
    """For each turn of `name`: the reference's time in the same round, over its own."""
    ratios = []
    for heat in heats:
        references = [run.step_seconds for run in runs_of(reference, [heat])]
        for run in runs_of(name, [heat]):
            for number, seconds in enumerate(run.step_seconds):
                if theirs := median(times[number] for times in references if number < len(times)):
                    ratios.append(theirs / seconds)
    return ratios


def speed_against(name: str, rival: str, heats: Heats) -> tuple[float, float] | None:
    """The speed of `name` over that of `rival`, and its standard error, if each has two processes.

    A process keeps its own pace for life, so it is one sample however many rounds it has. That
    sample is the median of its times over the rounds' means, which takes the host's drift out.
    """
    samples: dict[str, list[float]] = {name: [], rival: []}
    for heat in heats:
        runs = [run for run in heat if run.contender in samples and not run.error]
        if len({run.contender for run in runs}) < len(samples):
            continue
        logs = [[math.log(seconds) for seconds in run.step_seconds] for run in runs]
        means = [statistics.fmean(times) for times in zip(*logs, strict=True)]
        for run, own in zip(runs, logs, strict=True):
            samples[run.contender].append(statistics.median(map(operator.sub, own, means)))
    if min(map(len, samples.values())) < FEWEST_SAMPLES:
        return None
    ratio = math.exp(statistics.fmean(samples[rival]) - statistics.fmean(samples[name]))
    variance = sum(statistics.variance(each) / len(each) for each in samples.values())
    return ratio, ratio * math.sqrt(variance)


def doubtful_bits(heat: Sequence[Run]) -> set[str]:
    """Contenders whose bits differ, where the plain program is not known to repeat its own."""
    plain = [run.digest for run in heat if run.plain and run.digest]
    if not plain or (len(plain) > 1 and len(set(plain)) == 1):
        return set()
    return {run.contender for run in heat if run.digest and run.digest not in plain}


def heat_bits(name: str, heat: Sequence[Run]) -> str | None:
    plain = {run.digest for run in heat if run.plain and run.digest}
    own = {run.digest for run in runs_of(name, [heat]) if run.digest and not run.plain}
    if not plain or not own:
        return None
    if own <= plain:
        return SAME
    return UNSETTLED if name in doubtful_bits(heat) else DIFFERENT


def bits(name: str, heats: Heats, rechecks: Heats) -> str | None:
    verdicts = {heat_bits(name, heat) for heat in heats}
    rechecked = {heat_bits(name, heat) for heat in rechecks} - {None}
    if DIFFERENT in verdicts or rechecked - {SAME}:
        return DIFFERENT
    if UNSETTLED in verdicts:
        return SAME_IF_DETERMINISTIC if rechecked else UNSETTLED
    return SAME if SAME in verdicts else None


def steady_share(stats: dict[str, Any]) -> float:
    return float(stats["steady"]["replayed"] / max(1, stats["steady"]["launches"]))


def top_reason(stats: dict[str, Any]) -> str | None:
    """Why most of the launches that were not replayed were not."""
    direct: dict[str, int] = stats["direct"]
    return max(direct, key=direct.__getitem__) if any(direct.values()) else None


def figures(name: str, heats: Heats, rechecks: Heats) -> dict[str, Any]:
    runs = runs_of(name, heats)
    stats = [run.stats for run in runs if run.stats]
    ratios = paired_ratios(name, runs[0].baseline, heats)
    quartiles = statistics.quantiles(ratios, method="inclusive") if len(ratios) > 1 else None
    return {
        "baseline": runs[0].baseline,
        "step_seconds": median(seconds for run in runs for seconds in run.step_seconds),
        "speed_up": median(ratios),
        "quartiles": quartiles and [quartiles[0], quartiles[2]],
        "of_no_launch": median(paired_ratios(name, "no_launch", heats)),
        "of_graph": median(paired_ratios(name, "graph", heats)),
        "default_against": None if name == "default" else speed_against("default", name, heats),
        "replayed": median(map(steady_share, stats)),
        "top_reason": top_reason(stats[0]) if stats else None,
        "first_replay_us": median(each["first_replay_us"] for each in stats),
        "cores": median(sum(r.cpu_seconds) / sum(r.step_seconds) for r in runs if r.step_seconds),
        "host_mb": median(run.host_mb for run in runs),
        "device_mb": median(run.device_mb for run in runs),
        "bits": bits(name, heats, rechecks),
        "errors": sorted({run.error for run in runs + runs_of(name, rechecks) if run.error}),
    }


def summarise(heats: Heats, rechecks: Heats) -> dict[str, dict[str, Any]]:
    """One job's figures, by contender."""
    names = dict.fromkeys(run.contender for heat in heats for run in heat)
    return {name: figures(name, heats, rechecks) for name in names}
