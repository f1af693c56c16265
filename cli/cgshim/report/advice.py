"""Decides what a user should know about a run, and in which order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cgshim.reasons import reason
from cgshim.report.findings import KINDS, Group, Severity, groups, who
from cgshim.report.kept_out import KeptKernel, by_reason
from cgshim.report.model import Process, total
from cgshim.report.records import Stats
from cgshim.terminal import count, percent, size

_GOOD_SHARE = 0.9
_LAGGING_BY = 0.1
_WORTH_ACTING_ON = 0.02  # of all launches
_FEWEST_TO_REPLAY = 50  # launches
_TOP = 3


@dataclass(frozen=True)
class Advice:
    severity: Severity
    title: str
    remedy: str = ""
    details: Sequence[str] = ()
    group: Group | None = None
    kept_out: Sequence[KeptKernel] = ()


def headline(stats: Stats) -> str:
    if not stats.launches:
        return "no kernel was launched"
    text = (
        f"{percent(stats.replayed, stats.launches)} of {count(stats.launches, 'launch')} replayed"
    )
    if stats.graphs_built:
        text += f" in {count(stats.graphs_built, 'graph')}"
    if stats.replayed and 0 < stats.steady_launches < stats.launches:
        text += f" ({percent(stats.steady_replayed, stats.steady_launches)} in the steady state)"
    if stats.graph_nodes and stats.graph_launches:
        text += f", at {stats.graph_nodes / stats.graph_launches:,.1f} nodes per graph launch"
    return text


def top_reasons(stats: Stats) -> list[str]:
    return [
        f"{percent(launches, stats.launches)} {key}: {reason(key).meaning}"
        for key, launches in stats.direct.most_common(_TOP)
    ]


def most_frequent(calls: Counter[str]) -> str:
    return ", ".join(f"{call} ({times:,})" for call, times in calls.most_common(_TOP))


def next_step(stats: Stats) -> str:
    """The remedy for the largest cause of direct launches, if mending that is worth the work."""
    if stats.launches < _FEWEST_TO_REPLAY or stats.settled_share >= _GOOD_SHARE or not stats.direct:
        return ""
    ((key, launches),) = stats.direct.most_common(1)
    if launches < _WORTH_ACTING_ON * stats.launches or not reason(key).has_remedy:
        return ""
    if stats.timing and stats.timing.mostly_waits_for_others and key != "mode":
        return ""
    calls = key == "short" and most_frequent(stats.flushes)
    return reason(key).remedy + (f" Most frequent: {calls}." if calls else "")


def advise(processes: Sequence[Process]) -> list[Advice]:
    advice = [
        *trouble(processes),
        *_replay_share(total(processes)),
        *_kept_out(processes),
        *_lagging(processes),
        *(Advice(g.kind.severity, g.title, g.kind.remedy, group=g) for g in groups(processes)),
        *_several_runs(processes),
        *_evictions(total(processes)),
        *_incomplete(processes),
        *unfinished(processes),
    ]
    return sorted(advice, key=lambda item: item.severity)


def trouble(processes: Sequence[Process]) -> Iterator[Advice]:
    """What stats reveal and no dump explains."""
    undumped = total(process for process in processes if not process.findings)
    remedy = "Run with CGSHIM_DUMP=FILE to see each kernel, argument and allocation."
    if undumped.stale_pointers:
        found = count(undumped.stale_pointers, "pointer")
        yield Advice(Severity.ERROR, f"{found} {KINDS['stale'].title}", remedy)
    if undumped.static_mismatches:
        found = count(undumped.static_mismatches, "static pointer")
        yield Advice(Severity.NOTE, f"{found} changed", remedy)
    stopped: dict[str, list[Process]] = {}
    for process in processes:
        if process.stats and process.stats.pass_through:
            stopped.setdefault(process.stats.pass_through, []).append(process)
    for why, affected in stopped.items():
        title = f"cgshim stopped holding work in {who(affected)}: {why}"
        yield Advice(Severity.WARNING, title, "`cgshim doctor` checks the usual causes.")


def _replay_share(stats: Stats) -> Iterator[Advice]:
    if not stats.direct:
        return
    chosen = stats.direct.most_common(1)[0][0] in ("mode", "slower", "sparse")
    fine = chosen or stats.settled_share >= _GOOD_SHARE
    direct = stats.launches - stats.replayed
    title = f"{percent(direct, stats.launches)} of launches went to the driver one by one"
    if stats.launches < _FEWEST_TO_REPLAY and not chosen:
        fine, title = True, f"{title}: the program made too few for graphs to help"
    elif fine and 4 * (stats.steady_launches - stats.steady_replayed) < direct and stats.replayed:
        title += ", mostly early in the run"
    severity = Severity.NOTE if fine else Severity.WARNING
    yield Advice(severity, title, next_step(stats), top_reasons(stats))


def _kept_out(processes: Sequence[Process]) -> Iterator[Advice]:
    for why, kernels in by_reason(processes).items():
        title = f"{count(len(kernels), 'kernel')} kept out of graphs ({why.key}): {why.meaning}"
        yield Advice(Severity.NOTE, title, why.remedy if why.has_remedy else "", kept_out=kernels)


def _lagging(processes: Sequence[Process]) -> Iterator[Advice]:
    busy = [(p, p.stats) for p in processes if p.stats and p.stats.launches and p.rank]
    best = max((stats.settled_share for _, stats in busy), default=0)
    behind = [(p, stats) for p, stats in busy if stats.settled_share < best - _LAGGING_BY]
    if behind:
        behind.sort(key=lambda entry: entry[1].settled_share)
        yield Advice(
            Severity.WARNING,
            f"{who([process for process, _ in behind])} replayed less than the other ranks",
            next_step(behind[0][1]),
            [f"{process.name}: {headline(stats)}" for process, stats in behind[:_TOP]],
        )


def _several_runs(processes: Sequence[Process]) -> Iterator[Advice]:
    """Each rank of one run may have a job of its own, but none has two."""
    jobs: dict[str, set[tuple[str, str]]] = {}
    for process in processes:
        if process.job and process.stats and process.stats.launches:
            jobs.setdefault(process.rank or process.host, set()).add((process.host, process.job))
    if (runs := max(map(len, jobs.values()), default=0)) > 1:
        title = f"files of at least {runs:,} separate runs are added up"
        yield Advice(Severity.NOTE, title, "To see one run alone, give each a folder of its own.")


def _evictions(stats: Stats) -> Iterator[Advice]:
    if stats.graphs_evicted > max(stats.graphs_built // 2, 10):
        yield Advice(
            Severity.WARNING,
            f"{stats.graphs_evicted:,} of {count(stats.graphs_built, 'graph')} were evicted",
            "Raise CGSHIM_CACHE_MB if the cache was full; graph_evicted events give each cause.",
        )


def _incomplete(processes: Sequence[Process]) -> Iterator[Advice]:
    for process in processes:
        dump = f"the dump of {process.name}"
        if process.unwritten_findings:
            yield Advice(
                Severity.NOTE,
                f"{dump} leaves out {count(process.unwritten_findings, 'more finding')}",
            )
        if process.cap_bytes is not None:
            title = f"{dump} stopped at its cap of {size(process.cap_bytes)}"
            yield Advice(Severity.WARNING, title, "Raise CGSHIM_DUMP_MB to see the rest.")
        elif process.cut_off_at or not process.stats:
            line = process.cut_off_at
            how = f"is cut off at line {line:,}" if line else "has no summary"
            title = f"{dump} {how}: the process was killed, is still running, or left by _exit"
            yield Advice(Severity.NOTE, title, details=["Everything before that is reported."])


def unfinished(processes: Sequence[Process]) -> Iterator[Advice]:
    if affected := [
        process for process in processes if process.stats and not process.stats.finished
    ]:
        yield Advice(
            Severity.NOTE,
            f"the stats of {who(affected)} may lack their last second: "
            "killed, still running, or left by _exit",
        )
