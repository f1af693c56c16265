"""Draws the speed-ups as SVG: `python3 -m bench.plot bench.json > docs/speed.svg`."""

import json
import math
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from bench.tables import Summary


class Series(NamedTuple):
    label: str
    colour: str
    outline: str  # of its marker, as a path


SERIES = {
    "default": Series("cgshim", "#0b62c4", "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0"),
    "no_launch": Series("with no launches at all", "#555555", "m-1-9h2v18h-2z"),
    "graph": Series("hand-written graph", "#d9730d", "m0-6l6 6l-6 6l-6-6z"),
    "reduce_overhead": Series("reduce-overhead", "#2b8a5f", "m0-6l6 10h-12z"),
}
TICKS = (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 4, 6, 8)
WIDTH, LEFT, RIGHT, TOP, ROW, BOTTOM = 830, 140, 700, 62, 26, 52


class Axis:
    """Logarithmic. A value past the last tick is drawn at the edge, with its figure."""

    def __init__(self, values: list[float]) -> None:
        self.low = 0.95 * min(1, *values)
        self.high = min(1.1 * max(1.5, *values), TICKS[-1])

    def x(self, value: float) -> float:
        share = math.log(min(value, self.high) / self.low) / math.log(self.high / self.low)
        return round(LEFT + share * (RIGHT - LEFT), 1)


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#222") -> str:
    return (
        f'<text x="{x}" y="{y + 4}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'
    )


def path(outline: str, paint: str) -> str:
    return f'<path d="{outline}" {paint}/>'


def marker(series: Series, x: float, y: float) -> str:
    return path(f"M{x} {y}{series.outline}", f'fill="{series.colour}"')


def frame(axis: Axis, bottom: int, gpu: str, shown: list[Series]) -> Iterator[str]:
    for number, series in enumerate(shown):
        x = LEFT + (0, 90, 270, 440)[number]
        yield marker(series, x, 22) + text(x + 12, 22, series.label)
    for tick in (tick for tick in TICKS if axis.low <= tick <= axis.high):
        colour = "#222" if tick == 1 else "#e2e2e2"
        yield path(f"M{axis.x(tick)} {TOP - ROW / 2}V{bottom}", f'stroke="{colour}"')
        yield text(axis.x(tick), bottom + 12, f"{tick:g}x", "middle")
    yield text((LEFT + RIGHT) / 2, bottom + 34, f"Speed-up over the plain program, {gpu}", "middle")


def job_row(axis: Axis, y: int, job: str, ratios: dict[str, float]) -> Iterator[str]:
    yield text(LEFT - 12, y, job, "end")
    if own := ratios.get("default"):
        colour = SERIES["default"].colour
        yield path(f"M{axis.x(1)} {y}H{axis.x(own)}", f'stroke="{colour}" stroke-width="3"')
        yield text(WIDTH - 12, y, f"{own:.2f}x", "end", colour)
    for name, ratio in reversed(ratios.items()):
        yield marker(SERIES[name], axis.x(ratio), y)
    if beyond := [f"{ratio:.0f}x" for ratio in ratios.values() if ratio > axis.high]:
        yield text(RIGHT + 10, y, " ".join(beyond))


def draw(report: dict[str, Any]) -> str:
    summary: Summary = report["summary"]
    ratios = {
        job: {name: ratio for name in SERIES if (ratio := by_name.get(name, {}).get("speed_up"))}
        for job, by_name in summary.items()
    }
    axis = Axis([1, *(ratio for row in ratios.values() for ratio in row.values())])
    bottom = TOP + ROW * len(ratios) - ROW // 2
    shown = [each for name, each in SERIES.items() if any(name in row for row in ratios.values())]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + BOTTOM}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="13">',
        "<title>Speed-up over the plain program, by job</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        *frame(axis, bottom, report["machine"].get("gpu", "no GPU"), shown),
    ]
    for number, (job, row) in enumerate(ratios.items()):
        parts += job_row(axis, TOP + ROW * number, job, row)
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(draw(json.loads(Path(sys.argv[1]).read_text())))
