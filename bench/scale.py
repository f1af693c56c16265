"""Show that memory and time per launch stay flat over millions of launches, and idling is free.

The plain program stops at the first tenth. "On the caller" leaves out each step's sync: for a
repeating program under cgshim it is the cost of holding one launch.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench import machine, programs, tables
from bench.results import steady_share

KINDS = ("repeating", "never_repeating", "drifting")
MAX_EXTRA_MB = 64
SLOWEST_LAUNCH_SECONDS = 10e-6

Figures = dict[str, Any]


def run(options: argparse.Namespace, kind: str, shimmed: bool) -> Figures:
    """A short first stretch keeps the warm-up out of the figures at the first tenth."""
    totals = [options.launches // 100, options.launches // 10, *[options.launches] * shimmed]
    with tempfile.NamedTemporaryFile("r") as stats:
        settings = {"CGSHIM_STATS": stats.name, **dict(options.set)} if shimmed else {}
        if options.simulated:
            settings["LD_LIBRARY_PATH"] = str(options.build / "tests/sim")
        output = subprocess.run(
            [programs.program("scale", options.build), kind, *map(str, totals)],
            env=machine.environment([options.build / "libcgshim.so"] * shimmed, settings),
            stdout=subprocess.PIPE,
            timeout=15 + totals[-1] * SLOWEST_LAUNCH_SECONDS,
            check=True,
        )
        _, *marks, idle = map(json.loads, output.stdout.splitlines())
        written = json.loads(Path(stats.name).read_text()) if shimmed else None
    return {"marks": marks, **idle, "stats": written}


def row(kind: str, plain: Figures, shimmed: Figures) -> dict[str, str]:
    marks = [*plain["marks"], *shimmed["marks"]]
    extra_mb = [(mark["resident_kb"] - marks[0]["resident_kb"]) / 1024 for mark in marks[1:]]
    complaints = ["DIFFERENT BITS"] * (marks[0]["checksum"] != marks[1]["checksum"])
    complaints += [f"over {MAX_EXTRA_MB} MiB"] * (max(extra_mb) >= MAX_EXTRA_MB)
    return {
        "program": kind,
        "ns a launch": " / ".join(f"{mark['ns']:.0f}" for mark in marks),
        "on the caller": " / ".join(f"{mark['caller_ns']:.0f}" for mark in marks),
        "extra host MiB": " / ".join(f"{extra:.1f}" for extra in extra_mb),
        "graphs MiB": f"{shimmed['stats']['cache_peak_bytes'] / 2**20:.1f}",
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
    return machine.parse_options(parser)


def main() -> int:
    options = parse_options()
    host = {"driver": "simulated"} if options.simulated else machine.describe_gpu()
    os.sched_setaffinity(0, machine.Cores.find().timed)
    options.out.mkdir(parents=True, exist_ok=True)
    results, rows = {}, []
    for kind in options.kinds:
        try:
            plain, shimmed = run(options, kind, shimmed=False), run(options, kind, shimmed=True)
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            print(f"{kind} failed: {error}", file=sys.stderr)
            continue
        results[kind] = {"plain": plain, "cgshim": shimmed}
        rows.append(row(kind, plain, shimmed))
        (options.out / "scale.json").write_text(json.dumps({"machine": host, **results}))
    if not rows:
        return 1
    print(tables.machine_line(host), tables.as_markdown(tables.from_rows(rows)), sep="\n\n")
    print(
        f"\nTimes are for the plain program / cgshim up to {options.launches // 10:,} launches / "
        f"cgshim from there to {options.launches:,}. Memory is for the last two."
    )
    return 0 if [each["result"] for each in rows] == ["passed"] * len(options.kinds) else 1


if __name__ == "__main__":
    sys.exit(main())
