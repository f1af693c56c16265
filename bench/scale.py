"""Show that memory and time per launch stay flat over millions of launches, and idling is free.

A process under cgshim is timed just before a tenth of its launches, and just before their end. The
host's speed drifts in between, so both times it takes turns with a yardstick: a second such process
that runs only then, and so stays within its first tenth. "Late / early" is the change in their
ratio. The plain program stops at the first tenth.

"On the caller" leaves out each step's sync, but not the waits for cgshim's thread. "Holding" is a
launch's share of the median group of ten, in a fourth process that keeps no stats.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench import machine, programs, tables
from bench.process import Process
from bench.results import steady_share

TIMES = ("ns", "caller_ns", "usual_ns")
KINDS = ("repeating", "never_repeating", "drifting", "fragmented")
STEP_LAUNCHES = 1000
TURNS = 25
MAX_EXTRA_MB = 64
BESIDES_GRAPHS_MB = 8  # the ring, the tables, and the driver's rounding
MAX_SLOWING = 1.05
SLOWEST_STEP_SECONDS = 10e-3
START_SECONDS = 15

Figures = dict[str, Any]


class Program:
    """One process of scale.c."""

    def __init__(self, options: argparse.Namespace, kind: str, folder: Path, name: str) -> None:
        log, shimmed = folder / name, name != "plain"
        self.stats = log.with_suffix(".stats")
        settings = dict(options.set) if shimmed else {}
        if shimmed and name != "no_stats":
            settings["CGSHIM_STATS"] = str(self.stats)
        if options.simulated:
            settings["LD_LIBRARY_PATH"] = str(options.build / "tests/sim")
        self.process = Process(
            [str(programs.program("scale", options.build)), kind],
            machine.environment([options.build / "libcgshim.so"] * shimmed, settings),
            machine.Cores.find().timed,
            log,
        )

    def ask(self, command: str, steps: int) -> Figures:
        answer = self.process.ask(command, START_SECONDS + steps * SLOWEST_STEP_SECONDS)
        if answer is None:
            raise ChildProcessError(self.process.error)
        return dict(json.loads(answer))

    def run(self, steps: int) -> Figures:
        return self.ask(str(steps), steps)

    def finish(self) -> Figures:
        idle = self.ask("idle", steps=1)
        device_mb = machine.device_mb_by_process().get(self.process.child.pid)
        self.process.dismiss()
        self.process.wait(time.monotonic() + START_SECONDS)
        if self.process.error:
            raise ChildProcessError(self.process.error)
        stats = json.loads(self.stats.read_text()) if self.stats.exists() else None
        return {**idle, "device_mb": device_mb, "stats": stats}


def take_turns(rivals: Sequence[Program], turns: int, steps: int) -> list[list[Figures]]:
    """Each program's figures, turn by turn."""
    figures: dict[Program, list[Figures]] = {program: [] for program in rivals}
    for number in range(turns):
        for program in random.Random(number).sample(rivals, len(rivals)):
            figures[program].append(program.run(steps))
    return list(figures.values())


def mark(turns: Sequence[Figures], yardstick: Sequence[Figures]) -> Figures:
    """The state after the last turn, with the median times."""
    return {
        **turns[-1],
        **{key: statistics.median(turn[key] for turn in turns) for key in TIMES},
        "to_yardstick": [own["ns"] / its["ns"] for own, its in zip(turns, yardstick, strict=True)],
    }


def measure(started: Sequence[Program], steps: int) -> Figures:
    plain, no_stats, aging, yardstick = started
    tenth = steps // 10
    turns = min(TURNS, 2 * tenth // 5)
    turn_steps = 2 * tenth // 5 // turns
    window = turns * turn_steps

    for program in (plain, no_stats, aging):
        program.run(tenth - window)
    yardstick.run(tenth - 2 * window)
    unshimmed, uncounted, early, beside_early = take_turns(started, turns, turn_steps)
    between = aging.run(steps - tenth - window)
    late, beside_late = take_turns([aging, yardstick], turns, turn_steps)
    marks = [mark(early, beside_early), mark(late, beside_late)]
    return {
        "plain": {"marks": [mark(unshimmed, beside_early)], **plain.finish()},
        "no_stats": mark(uncounted, beside_early),
        "cgshim": {"marks": marks, "between": between, **aging.finish()},
    }


def run(options: argparse.Namespace, kind: str) -> Figures:
    started: list[Program] = []
    with tempfile.TemporaryDirectory(prefix="cgshim-scale-") as scratch:
        try:
            for name in ("plain", "no_stats", "aging", "yardstick"):
                started.append(Program(options, kind, Path(scratch), name))
            return measure(started, options.launches // STEP_LAUNCHES)
        finally:
            for program in started:
                program.process.child.kill()
                program.process.child.wait()


def slowing(early: Figures, late: Figures) -> tuple[float, float]:
    """Late time over early time with the host's drift taken out, and half its middle range."""
    before = statistics.median(early["to_yardstick"])
    ratios = [ratio / before for ratio in late["to_yardstick"]]
    low, middle, high = statistics.quantiles(ratios, method="inclusive")
    return middle, (high - low) / 2


def row(kind: str, figures: Figures, times_count: bool) -> dict[str, str]:
    plain, shimmed = figures["plain"], figures["cgshim"]
    marks = [*plain["marks"], *shimmed["marks"]]
    extra_mb = [(mark["resident_kb"] - marks[0]["resident_kb"]) / 1024 for mark in marks[1:]]
    # In a container, nvidia-smi may not see the processes.
    is_seen = None not in (shimmed["device_mb"], plain["device_mb"])
    device_mb = shimmed["device_mb"] - plain["device_mb"] if is_seen else 0
    graphs_mb = shimmed["stats"]["cache_peak_bytes"] / 2**20
    ratio, spread = slowing(*shimmed["marks"])
    complaints = ["DIFFERENT BITS"] * (marks[0]["checksum"] != marks[1]["checksum"])
    complaints += [f"over {MAX_EXTRA_MB} MiB"] * (max(extra_mb) >= MAX_EXTRA_MB)
    complaints += ["graphs over their count"] * (
        extra_mb[-1] + device_mb > graphs_mb + BESIDES_GRAPHS_MB
    )
    complaints += ["slows with age"] * (times_count and ratio > MAX_SLOWING)
    return {
        "program": kind,
        "ns a launch": " / ".join(f"{mark['ns']:.0f}" for mark in marks),
        "late / early": f"{ratio:.3f} ±{spread:.3f}",
        "on the caller": " / ".join(f"{mark['caller_ns']:.0f}" for mark in marks),
        "holding": f"{figures['no_stats']['usual_ns']:.0f}",
        "extra host MiB": " / ".join(f"{extra:.1f}" for extra in extra_mb),
        "extra device MiB": str(device_mb) if is_seen else "unknown",
        "graphs MiB": f"{graphs_mb:.1f}",
        "replayed": f"{steady_share(shimmed['stats']):.1%}",
        "idle CPU": " / ".join(f"{each['idle_cores']:.3%}" for each in (plain, shimmed)),
        "result": ", ".join(complaints) or "passed",
    }


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench.scale", description=__doc__)
    add = parser.add_argument
    add("--kinds", nargs="+", choices=KINDS, default=KINDS)
    add("--launches", type=int, default=10_000_000, help="at least 100000 (10000000)")
    add("--simulated", action="store_true", help="use the simulated driver: times mean nothing")
    options = machine.parse_options(parser)
    if options.launches < 100 * STEP_LAUNCHES:
        parser.error("--launches must be at least 100000")
    return options


def main() -> int:
    options = parse_options()
    host = {"driver": "simulated"} if options.simulated else machine.describe_gpu()
    options.out.mkdir(parents=True, exist_ok=True)
    results, rows = {}, []
    for kind in options.kinds:
        try:
            results[kind] = figures = run(options, kind)
        except (OSError, ValueError) as error:
            print(f"{kind} failed: {error}", file=sys.stderr)
            continue
        rows.append(row(kind, figures, not options.simulated))
        (options.out / "scale.json").write_text(json.dumps({"machine": host, **results}))
    if not rows:
        return 1
    print(tables.machine_line(host), tables.as_markdown(tables.from_rows(rows)), sep="\n\n")
    print(
        f"\nTimes are for the plain program / cgshim at {options.launches // 10:,} launches / "
        f"cgshim at {options.launches:,}. Host memory is for the last two."
    )
    return 0 if [each["result"] for each in rows] == ["passed"] * len(options.kinds) else 1


if __name__ == "__main__":
    sys.exit(main())
