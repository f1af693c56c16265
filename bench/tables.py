"""Tables of the benchmark's figures. `python3 -m bench.tables bench.json` prints Markdown."""

import json
import statistics
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bench.catalog import CONTENDERS, EAGER
from bench.results import DIFFERENT, UNSETTLED

Table = Sequence[Sequence[str]]
Summary = dict[str, dict[str, dict[str, Any]]]  # job -> contender -> figure

LEGEND = (
    "Speed-ups are medians of paired rounds, ± half the interquartile range. A contender on one "
    "core is compared with the plain program on one core. Memory is in MiB more than the plain "
    "program's. same*: the job differs from itself, so it was compared with deterministic "
    "algorithms. Compiled code is built with Inductor's timing-based tuning off."
)


def from_rows(rows: Sequence[dict[str, str]]) -> Table:
    return [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []


def as_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def as_markdown(table: Table) -> str:
    head, *rows = (f"| {' | '.join(cell.replace('|', '/') for cell in row)} |" for row in table)
    return "\n".join([head, "|---" * len(table[0]) + "|", *rows])


def cell(value: float | None, form: str, scale: float = 1) -> str:
    return "" if value is None else format(value * scale, form)


def speed_up(figures: dict[str, Any] | None) -> str:
    if figures is None:
        return ""
    if not figures["quartiles"]:
        return cell(figures["speed_up"], ".3f") or "failed"
    low, high = figures["quartiles"]
    return f"{figures['speed_up']:.3f}±{(high - low) / 2:.3f}"


def eager_mean(summary: Summary, name: str) -> float | None:
    ratios = [summary.get(job, {}).get(name, {}).get("speed_up", 0) for job in EAGER]
    return statistics.geometric_mean(ratios) if all(ratios) else None


def speed_table(summary: Summary) -> Table:
    everyone = {name: figures for job in summary.values() for name, figures in job.items()}
    names = [name for name, figures in everyone.items() if name != figures["baseline"]]
    rows = [["job", "plain ms", *names]]
    for job, by_name in summary.items():
        plain = cell(by_name.get("plain", {}).get("step_seconds"), ".4g", 1e3)
        rows.append([job, plain, *(speed_up(by_name.get(name)) for name in names)])
    means = [cell(eager_mean(summary, name), ".3f") for name in names]
    return [*rows, ["eager geomean", "", *means]] if any(means) else rows


def detail_row(figures: dict[str, Any], baseline: dict[str, Any]) -> dict[str, str]:
    def extra(key: str) -> str:
        return cell(figures[key] - baseline[key], "+.0f") if figures[key] and baseline[key] else ""

    return {
        "of no_launch": cell(figures["of_no_launch"], ".1%"),
        "of graph": cell(figures["of_graph"], ".1%"),
        "replayed": cell(figures["replayed"], ".1%"),
        "else mostly": figures["top_reason"] or "",
        "first replay ms": cell(figures["first_replay_us"], ".1f", 1e-3),
        "cores": cell(figures["cores"], ".2f"),
        "host": extra("host_mb"),
        "device": extra("device_mb"),
        "bits": figures["bits"] or "",
    }


def detail_table(summary: Summary) -> Table:
    """The default, and the contenders added on the command line."""
    rows = [
        {"job": job, "contender": name, **detail_row(figures, by_name[figures["baseline"]])}
        for job, by_name in summary.items()
        for name, figures in by_name.items()
        if name == "default" or name not in CONTENDERS
    ]
    return from_rows(rows)


def rivals_table(summary: Summary) -> Table:
    """The default against the contenders added on the command line."""
    rows = [
        {
            "job": job,
            "default against": name,
            "speed": f"{found[0]:.3f}",
            "error": f"{found[1]:.3f}",
        }
        for job, by_name in summary.items()
        for name, figures in by_name.items()
        if name not in CONTENDERS and (found := figures.get("default_against"))
    ]
    return from_rows(rows)


def problems(summary: Summary) -> list[str]:
    found = []
    for job, by_name in summary.items():
        for name, figures in by_name.items():
            found += [f"{job}, {name}: {error[:160]}" for error in figures["errors"]]
            if figures["bits"] in (DIFFERENT, UNSETTLED):
                found.append(f"{job}, {name}: bits {figures['bits']}")
    return found


def machine_line(host: dict[str, str]) -> str:
    return ", ".join(f"{key} {value}" for key, value in host.items())


def render(report: dict[str, Any], layout: Callable[[Table], str]) -> str:
    summary = report["summary"]
    made = (speed_table(summary), detail_table(summary), rivals_table(summary))
    tables = [layout(table) for table in made if table]
    trouble = "\n".join(f"- {problem}" for problem in problems(summary))
    return (
        "\n\n".join(filter(None, [machine_line(report["machine"]), *tables, LEGEND, trouble]))
        + "\n"
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(render(json.loads(Path(sys.argv[1]).read_text()), as_markdown), end="")
