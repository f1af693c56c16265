"""Descriptions of a run that the terminal and the page share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from cgshim.report.advice import most_frequent
from cgshim.report.model import Process
from cgshim.report.records import Paths, Step
from cgshim.report.timing import Timing
from cgshim.terminal import count, duration, percent, shorten


def title(processes: Sequence[Process]) -> str:
    first = processes[0]
    programs = {process.program for process in processes}
    program = shorten(first.program, 80) if len(programs) == 1 else count(len(programs), "program")
    hosts = {process.host for process in processes}
    host = shorten(first.host, 64) if len(hosts) == 1 else count(len(hosts), "host")
    subject = first.name if len(processes) == 1 else count(len(processes), "process")
    modes = "/".join(sorted({process.mode for process in processes} - {""}))
    parts = [program or "A program", subject + (f" on {host}" if host else "")]
    return ", ".join([*parts, f"mode {modes}"] if modes else parts)


def timing_figures(timing: Timing | None) -> list[tuple[str, str]]:
    """Each figure with its caption."""
    if not timing:
        return []
    launches = timing.step_launches or 1
    unit = "step" if timing.step_launches else "launch"
    bound = percent(max(timing.parts_ns), timing.time_ns)
    return [
        (duration(timing.pace * launches), f"for each {unit}"),
        (bound, f"of it bound by {timing.bound}"),
    ]


def process_table(processes: Sequence[Process]) -> list[list[str]]:
    table = [["Process", "Host", "Launches", "Replayed", "Steady", "Graphs", "Findings"]]
    timings = [process.stats.timing if process.stats else None for process in processes]
    for process in processes:
        findings = sum(process.finding_totals.values())
        if stats := process.stats:
            findings = findings or stats.static_mismatches + stats.stale_pointers
            figures = [
                f"{stats.launches:,}",
                percent(stats.replayed, stats.launches),
                percent(stats.steady_replayed, stats.steady_launches),
                f"{stats.graphs_built:,}",
            ]
        else:
            figures = ["?", "?", "?", f"{process.graphs_built:,}+"]
        table.append([process.name, process.host, *figures, f"{findings:,}"])
    if any(timings):
        for row, cells in zip(table, [["Step", "Bound by"], *map(_timing_cells, timings)]):
            row[2:2] = cells
    return table


def _timing_cells(timing: Timing | None) -> list[str]:
    if not timing:
        return ["?", "?"]
    step = duration(timing.pace * timing.step_launches) if timing.step_launches else "?"
    return [step, timing.bound]


def paths_that_repeat(paths: Paths) -> int:
    return sum(visits > 1 for visits in paths.visits_by_path())


def describe_paths(paths: Paths) -> str:
    """A path that was taken once, as in a first or last step, is told apart from the others."""
    repeated = paths_that_repeat(paths)
    once = len(paths.visits_by_path()) - repeated
    if not repeated:
        return f"{count(once, 'path')}, and none twice"
    text = count(repeated, "different path" if repeated > 1 else "path")
    return f"{text}, and {once:,} more only once" if once else text


def describe_step(process: Process) -> str:
    if step := process.typical_step:
        return describe_pieces(step)
    return f"The step has {count(process.step_launches, 'launch')}."


def describe_pieces(step: Step) -> str:
    graphs = step.of_kind("graph")
    replayed = sum(piece.launches for piece in graphs)
    direct = sum(piece.launches for piece in step.of_kind("direct"))
    cuts = Counter(piece.name for piece in step.of_kind("cut"))
    how = f"{replayed:,} went in {count(len(graphs), 'graph')} and {direct:,} one by one"
    if not step.omitted and not (replayed and direct):
        how = f"all went in {count(len(graphs), 'graph')}" if replayed else "none went in a graph"
    text = f"Step {step.number:,} had {count(step.launches, 'launch')}: {how}."
    if cuts:
        text += f" {count(sum(cuts.values()), 'call')} cut it: {most_frequent(cuts)}."
    if step.omitted:
        return f"{text} The dump leaves out its last {count(step.omitted, 'piece')}."
    return text if cuts else f"{text} No call cut it."
