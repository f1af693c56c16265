"""Draws a step as rows of graphs, direct launches and the calls that cut it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from cgshim.reasons import reason
from cgshim.report.overview import describe_pieces
from cgshim.report.page.markup import Content, Html, fold, table, tag
from cgshim.report.records import Piece, Step
from cgshim.terminal import count

_SHORTEST_ROW = 200  # launches; a longer step wraps, so that a single launch stays visible
_MOST_ROWS = 24
_LEGEND = {
    "graph": "graph (#number · launches)",
    "patched": "share of its nodes patched",
    "direct": "sent one by one",
    "cut": "call that cuts",
    "waits": "call that cuts and waits for the GPU",
}


def legend() -> Html:
    return tag("p.legend", (tag("span", tag(f"i.{key}"), text) for key, text in _LEGEND.items()))


def step_view(step: Step) -> Content:
    return [
        tag("p", describe_pieces(step)),
        _strip(step),
        _cuts(step),
        fold("Every piece, in order", _piece_table(step)),
    ]


def _placed(step: Step) -> Iterator[tuple[int, Piece]]:
    position = 0
    for piece in step.pieces:
        yield position, piece
        position += piece.launches


def _detail(piece: Piece) -> str:
    if piece.kind == "cut":
        return "waits for the GPU" if piece.waits else "sends held work"
    why = f"{piece.patched:,} patched" if piece.kind == "graph" else reason(piece.name).meaning
    return f"{count(piece.launches, 'launch')}; {why}"


def _strip(step: Step) -> Html:
    launches = max(sum(piece.launches for piece in step.pieces), 1)
    row_count = min(math.ceil(launches / _SHORTEST_ROW), _MOST_ROWS)
    width = math.ceil(launches / row_count)
    rows: list[list[Html]] = [[] for _ in range(row_count)]
    cuts: dict[int, list[Piece]] = defaultdict(list)
    for position, piece in _placed(step):
        if piece.kind == "cut":
            cuts[position].append(piece)
        start, end = position, position + piece.launches
        while start < end:
            row, column = divmod(start, width)
            length = min(end - start, width - column)
            rows[row].append(_block(piece, column / width, length / width))
            start += length
    for position, calls in cuts.items():
        row = min(position // width, row_count - 1)
        rows[row].append(_marker(calls, position / width - row))
    return tag(
        "div.strip",
        (
            tag("div.row", tag("span.at", f"{index * width:,}"), tag("div.lane", row))
            for index, row in enumerate(rows)
        ),
    )


def _block(piece: Piece, left: float, width: float) -> Html:
    patched = piece.patched / piece.launches
    label = f"#{piece.name} \u00b7 {piece.launches}" if piece.kind == "graph" else piece.name
    return tag(
        "div.piece.graph" if piece.kind == "graph" else "div.piece.direct",
        tag("i.patched", style=f"width:{patched:.1%}") if patched else None,
        label if width > 0.007 * len(label) else None,
        title=f"{piece.title}: {_detail(piece)}",
        style=f"left:{left:.3%};width:{width:.3%}",
    )


def _marker(calls: list[Piece], left: float) -> Html:
    names = Counter(call.name for call in calls)
    return tag(
        "div.marker.waits" if any(call.waits for call in calls) else "div.marker.cut",
        title=", ".join(name + (f" x {n}" if n > 1 else "") for name, n in names.items()),
        style=f"left:{left:.3%}",
    )


def _cuts(step: Step) -> Content:
    positions: dict[tuple[bool, str], list[int]] = defaultdict(list)
    for position, piece in _placed(step):
        if piece.kind == "cut":
            positions[piece.waits, piece.name].append(position)
    ordered = sorted(positions.items(), key=lambda item: (not item[0][0], -len(item[1])))
    rows = [
        [
            [tag("i.waits" if waits else "i.cut"), tag("code", name)],
            f"{len(places):,}",
            "yes" if waits else "no",
            ", ".join(map(str, places[:8])) + (", ..." if places[8:] else ""),
        ]
        for (waits, name), places in ordered
    ]
    return table(("Call that cuts", "Times", "Waits", "Before launch"), rows) if rows else None


def _piece_table(step: Step) -> Html:
    rows = (
        (
            f"{position:,}",
            piece.title,
            _detail(piece),
            f"{piece.time_us - step.pieces[0].time_us:,}",
        )
        for position, piece in _placed(step)
    )
    return table(("Launch", "Piece", "Detail", "Sent at, \u00b5s"), rows)
