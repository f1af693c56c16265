"""Lays out the page: the figures, what to know, and then each process."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from cgshim.knobs import knobs
from cgshim.layout import layout
from cgshim.reasons import reason
from cgshim.report.advice import Advice
from cgshim.report.capture import obstacles
from cgshim.report.coverage import GRAPH_HEADING, graph_row, graphs_by_use
from cgshim.report.findings import who
from cgshim.report.kept_out import KeptKernel, kept_kernels
from cgshim.report.model import Process, total
from cgshim.report.overview import describe_step, process_table, timing_figures, title
from cgshim.report.page.markup import Content, Html, bar, fold, kernel, table, tag
from cgshim.report.page.pointers import group_view
from cgshim.report.page.stacks import stack_view
from cgshim.report.page.strip import legend, step_view
from cgshim.report.page.tree import tree_view
from cgshim.report.records import Stats
from cgshim.report.remedies import all_advice, untried
from cgshim.terminal import count, percent, shorten, size

_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_KEPT_OUT = "Kept out of graphs"


def page(processes: Sequence[Process]) -> str:
    style = Html(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))
    head = tag("head", _HEAD, tag("title", f"cgshim: {title(processes)}"), tag("style", style))
    sections = list(_sections(processes))
    links = (tag("a", name, href=f"#{_anchor(name)}") for name, _ in sections)
    body = tag(
        "body",
        tag(
            "header",
            tag("p.brand", "cgshim report"),
            tag("h1", title(processes)),
            tag("nav", links),
        ),
        tag("div.tiles", _tiles(processes)),
        (tag("section", tag("h2", name), content, id=_anchor(name)) for name, content in sections),
        tag("footer", _provenance(processes)),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _anchor(section: str) -> str:
    return section.lower().replace(" ", "-")


def _tiles(processes: Sequence[Process]) -> Iterator[Html]:
    stats = total(processes)
    figures = timing_figures(stats.timing)
    if stats.launches:
        whole = f"of {count(stats.launches, 'launch')} replayed"
        figures.append((percent(stats.replayed, stats.launches), whole))
    if stats.steady_launches:
        share = percent(stats.steady_replayed, stats.steady_launches)
        figures.append((share, "in the steady state"))
    if step := max(process.step_launches for process in processes):
        figures.append((f"{step:,}", "launch in a step" if step == 1 else "launches in a step"))
    graphs = sum(p.stats.graphs_built if p.stats else p.graphs_built for p in processes)
    complete = all(process.stats for process in processes)
    figures.append((f"{graphs:,}", "graphs built" if complete else "graphs built, or more"))
    if stats.cache_peak_bytes:
        figures.append((size(stats.cache_peak_bytes), "of graphs at most"))
    return (tag("div.tile", tag("b", figure), label) for figure, label in figures)


def _sections(processes: Sequence[Process]) -> Iterator[tuple[str, Content]]:
    several = len(processes) > 1
    advice = all_advice(processes)
    yield "What to know", list(map(_advice, advice)) or tag("p", "Nothing needs attention.")
    for item in advice:
        if item.group:
            yield (
                item.group.kind.heading,
                [tag("p", item.title + "."), group_view(item.group, several)],
            )
    if several:
        heading, *rows = process_table(processes)
        yield "Processes", table(heading, rows)
    if dumps := [process for process in processes if process.has_dump]:
        for name, view in (("The step", _steps), ("Paths", _paths), ("Hand capture", _capture)):
            views = [fold(p.name, view(p), opened=p is dumps[0]) for p in dumps]
            yield name, views if several else view(dumps[0])
    else:
        yield (
            "The step",
            tag("p", "These are stats. Set CGSHIM_DUMP to see the step and its paths."),
        )
    if graphing := [process for process in processes if process.program_graphs]:
        views = [fold(p.name, _graphs(p), opened=p is graphing[0]) for p in graphing]
        yield "Own graphs", views if several else _graphs(graphing[0])
    if kernels := kept_kernels(processes):
        yield _KEPT_OUT, _kept_out(kernels, several)
    stats = total(processes)
    if stats.direct or stats.flushes:
        yield "Not replayed", [_reasons(stats, processes), _flushes(stats)]


def _advice(item: Advice) -> Html:
    severity = item.severity.name.lower()
    example = None
    if item.group:
        first = item.group.findings[0].first
        subject = [f"{first.argument} of ", tag("code", shorten(first.kernel, 70))]
        example = _example(subject, len(item.group.findings), item.group.kind.heading)
    elif item.kept_out:
        name = tag("code", shorten(item.kept_out[0].name, 70))
        example = _example(name, len(item.kept_out), _KEPT_OUT)
    return tag(
        f"div.advice.{severity}",
        tag("span.badge", severity),
        tag(
            "div",
            tag("b", item.title),
            example,
            (tag("div.dim", line) for line in item.details),
            tag("div", item.remedy),
        ),
    )


def _example(first: Content, number: int, section: str) -> Html:
    link = tag("a", "details", href=f"#{_anchor(section)}")
    return tag("div.dim", first, " and others " if number > 1 else " ", link)


def _steps(process: Process) -> Content:
    typical = process.typical_step
    if typical is None:
        return tag("p", describe_step(process) if process.step_launches else "No step repeated.")
    others = (step for step in process.steps if step is not typical)
    return [
        legend(),
        step_view(typical),
        (fold(f"Also recorded: step {step.number:,}", step_view(step)) for step in others),
    ]


def _paths(process: Process) -> Content:
    if process.paths and process.paths.nodes:
        return tree_view(process.paths)
    return tag("p", "The dump records no paths.")


def _capture(process: Process) -> Content:
    if not process.steps:
        return tag("p", "The dump records no whole step to judge by.")
    found = [
        tag("li", tag("b", o.title), tag("div", o.remedy), stack_view(o.stack))
        for o in obstacles(process)
    ]
    if not found:
        return tag("p", "Nothing that cgshim can see stands in the way of capturing this step.")
    return [
        tag("p", "A hand-captured graph also skips the host code. This stands in the way of one:"),
        tag("ol.obstacles", found),
    ]


def _graphs(process: Process) -> Content:
    return table(GRAPH_HEADING, map(graph_row, graphs_by_use(process)))


def _kept_out(kernels: Sequence[KeptKernel], several: bool) -> Content:
    rows: list[list[Content]] = [
        [
            kernel(entry.name),
            f"{entry.launches:,}" + (f", in {who(entry.processes)}" if several else ""),
            [tag("code", entry.reason.key), f": {entry.reason.meaning}"],
            entry.reason.remedy,
        ]
        for entry in kernels
    ]
    return [
        tag("p", "A graph could change the results of these kernels, so they went one by one."),
        table(("Kernel", "Launches", "Why", "What to do"), rows),
    ]


def _reasons(stats: Stats, processes: Sequence[Process]) -> Content:
    most = max(stats.direct.values(), default=0)
    rows: list[list[Content]] = [
        [
            tag("code", key),
            [f"{launches:,} ({percent(launches, stats.launches)})", bar(launches, most)],
            reason(key).meaning,
            untried(reason(key).remedy, processes),
        ]
        for key, launches in stats.direct.most_common()
    ]
    return table(("Reason", "Launches", "Why", "What to do"), rows) if rows else None


def _flushes(stats: Stats) -> Content:
    rows = [(tag("code", call), f"{times:,}") for call, times in stats.flushes.most_common()]
    return table(("Call that sent held work", "Times"), rows) if rows else None


def _provenance(processes: Sequence[Process]) -> Content:
    files = dict.fromkeys(file for process in processes for file in process.files)
    settings = {
        f"{name}={value}": None
        for process in processes
        for name, value in process.knobs.items()
        if name not in knobs() or value != knobs()[name].default
    }
    return [
        tag("p", f"Made by cgshim {layout().version} from {', '.join(files)}."),
        tag("p", f"Knobs: {' '.join(settings)}") if settings else None,
    ]
