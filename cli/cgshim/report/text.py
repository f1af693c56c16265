"""The report, and the short summary after a run, as lines for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cgshim.report import advice, timing
from cgshim.report.capture import obstacles
from cgshim.report.coverage import GRAPH_HEADING, graph_row, graphs_by_use, verdict
from cgshim.report.findings import Group, Severity, change, doubt, lines, who
from cgshim.report.kept_out import kept_kernels
from cgshim.report.model import Process, total
from cgshim.report.overview import describe_step, process_table, title
from cgshim.report.records import Stats
from cgshim.report.remedies import all_advice, untried
from cgshim.report.stacks import Stack
from cgshim.terminal import columns, count, paint, printable, remedy, shorten, wrap

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.NOTE: "blue"}
_MARGIN = 9
_FINDINGS_SHOWN = 3
_KERNELS_SHOWN = 3
_PROCESSES_SHOWN = 16
_GRAPHS_SHOWN = 8
_OWN_FRAMES_SHOWN = 3
_NAME_WIDTH = 72
_VERB_WIDTH = 11


def summary(processes: Sequence[Process], has_dump: bool) -> Iterator[str]:
    stats = total(processes)
    launching = sum(bool(process.stats and process.stats.launches) for process in processes)
    spread = f", over {count(launching, 'process')}" if launching > 1 else ""
    yield from timing.describe(stats.timing)
    yield advice.headline(stats) + spread
    for line in advice.top_reasons(stats):
        yield f"  {line}"
    yield from _library_calls(stats)
    yield from _top_kept_out(processes)
    for item in advice.trouble(processes):
        yield f"{item.severity.name.lower()}: {item.title}"
    if suggestion := untried(advice.next_step(stats), processes):
        yield f"try: {suggestion}"
    elif stats.launches:
        yield "next: `cgshim compare` measures the speed-up"
    if stats.stale_pointers and not has_dump:
        yield "try: `cgshim run --dump FILE`, then `cgshim report FILE`, to find those pointers"


def _library_calls(stats: Stats) -> Iterator[str]:
    calls = stats.library_calls
    if not calls:
        return
    made = [f"{reason} {number:,}" for reason, number in calls.most_common() if reason != "skipped"]
    line = f"skipped {calls['skipped']:,} of {count(sum(calls.values()), 'call')}"
    line += " to cuBLAS and cuDNN"
    if stats.relocated_calls:
        line += f", {stats.relocated_calls:,} of them by relocation"
    yield line + f"; made: {', '.join(made[:3])}" * bool(made)


def _top_kept_out(processes: Sequence[Process]) -> Iterator[str]:
    kernels = kept_kernels(processes)
    if kernels:
        yield "kept out of graphs, since a graph could change their results:"
    for kernel in kernels[:_KERNELS_SHOWN]:
        name = shorten(kernel.name, _NAME_WIDTH)
        yield f"  {name} ({kernel.reason.key}, {count(kernel.launches, 'launch')})"
    if others := kernels[_KERNELS_SHOWN:]:
        yield f"  and {len(others):,} more: `cgshim report` names all, from stats or a dump"


def report(processes: Sequence[Process], everything: bool) -> Iterator[str]:
    yield paint(title(processes), "bold")
    if any(process.stats for process in processes):
        yield from timing.describe(total(processes).timing)
        yield advice.headline(total(processes))
        yield from _library_calls(total(processes))
    items = all_advice(processes)
    if not any(item.severity < Severity.NOTE for item in items):
        yield verdict(processes)
    for item in items:
        yield ""
        yield from _advice(item, len(processes) > 1, everything)
    if len(processes) > 1:
        yield from _processes(processes, everything)
    stepping = [process for process in processes if process.steps or process.step_launches]
    stepping = [process for process in stepping if everything or not process.runs_own_graphs]
    for process in stepping if everything else stepping[:1]:
        whose = f" of {process.name}" if len(processes) > 1 else ""
        yield from _step(process, whose, everything)
    graphing = [process for process in processes if process.program_graphs]
    for process in graphing if everything else graphing[:1]:
        yield from _graphs(process, f", in {process.name}" * (len(processes) > 1), everything)


def _advice(item: advice.Advice, several: bool, everything: bool) -> Iterator[str]:
    yield wrap(item.title, _MARGIN, item.severity.name.lower(), _COLOURS[item.severity])
    for line in item.details:
        yield wrap(line, _MARGIN + 2)
    for kernel in item.kept_out:
        name = kernel.name if everything else shorten(kernel.name, _NAME_WIDTH)
        ranks = f", in {who(kernel.processes)}" if several else ""
        yield wrap(f"{name}: {count(kernel.launches, 'launch')}{ranks}", _MARGIN + 2)
    if item.group:
        yield from _findings(item.group, several, everything)
    if item.remedy:
        yield remedy(item.remedy, _MARGIN)


def _findings(group: Group, several: bool, everything: bool) -> Iterator[str]:
    shown = group.findings if everything else group.findings[:_FINDINGS_SHOWN]
    for entry in shown:
        finding = entry.first
        kernel = finding.kernel if everything else shorten(finding.kernel, _NAME_WIDTH)
        ranks = f", in {who(entry.processes)}" if several else ""
        yield wrap(f"{finding.argument} of {kernel}", _MARGIN + 2)
        yield wrap(change(finding), _MARGIN + 4)
        times = f"{finding.action} {count(entry.count, 'time')}"
        others = f", and at {count(entry.other_sites, 'other site')}" if entry.other_sites else ""
        yield wrap(f"{times}, first in {finding.place}{others}{ranks}", _MARGIN + 4)
        if doubt(finding):
            yield wrap(doubt(finding), _MARGIN + 4)
        for verb, amount, stack in lines(finding):
            label = " " * (_MARGIN + 4) + verb.ljust(_VERB_WIDTH)
            yield from _stack(stack, label, f" ({amount})" if amount else "", everything)
    if hidden := len(group.findings) - len(shown):
        yield wrap(f"and {hidden + group.unlisted:,} more: use --all or --html", _MARGIN + 2)
    elif group.unlisted:
        yield wrap(f"and {group.unlisted:,} more, counted but not kept", _MARGIN + 2)


def _stack(stack: Stack, label: str, remark: str, everything: bool) -> Iterator[str]:
    """Source is not wrapped, so that it reads as it does in its file."""
    margin = " " * len(label)
    first, *others = stack.frames
    yield label + paint(stack.place, "bold") + remark
    if first.source:
        yield f"{margin}  {first.source}"
    own = [frame for frame in others if frame.is_own]
    for frame in others if everything else own[: _OWN_FRAMES_SHOWN - 1]:
        name = frame.full if everything else frame.short
        yield f"{margin}{'from' if frame.is_own else 'through'} {name}"


def _graphs(process: Process, whose: str, everything: bool) -> Iterator[str]:
    graphs = graphs_by_use(process)
    shown = graphs if everything else graphs[:_GRAPHS_SHOWN]
    yield from ("", paint(f"The program's own graphs{whose}", "bold"))
    yield from (f"  {row}" for row in columns([GRAPH_HEADING, *map(graph_row, shown)]))
    if len(shown) < len(graphs):
        yield f"  and {len(graphs) - len(shown):,} more: use --all or --html"


def _processes(processes: Sequence[Process], everything: bool) -> Iterator[str]:
    shown = processes if everything else processes[:_PROCESSES_SHOWN]
    heading, *rows = columns(
        [[shorten(printable(cell), 40) for cell in row] for row in process_table(shown)]
    )
    yield from ("", paint(heading, "bold"), *rows)
    if len(shown) < len(processes):
        yield f"and {len(processes) - len(shown):,} more: use --all or --html"


def _step(process: Process, whose: str, everything: bool) -> Iterator[str]:
    yield from ("", paint(f"The step{whose}", "bold"), wrap(describe_step(process), 2))
    if found := list(obstacles(process)):
        yield from ("", paint("In the way of a hand-captured graph", "bold"))
        for obstacle in found:
            yield wrap(f"{obstacle.title}. {obstacle.remedy}", 4, "  -")
            if obstacle.stack:
                yield from _stack(obstacle.stack, " " * 6, "", everything)
