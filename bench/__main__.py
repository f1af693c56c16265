"""Time CUDA programs with and without cgshim, and against what else could be done to them."""

import argparse
import dataclasses
import json
import os
import signal
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bench import catalog, machine, profiles, programs, results, tables
from bench.catalog import CONTENDERS, JOBS, Contender, Job
from bench.heat import Setup
from bench.schedule import Schedule

EXAMPLES = f"""\
jobs: {", ".join([*JOBS, *catalog.JOB_GROUPS])}
contenders: {", ".join([*CONTENDERS, *catalog.CONTENDER_GROUPS])}

examples:
  python3 -m bench --quick
  python3 -m bench -j eager -c default --add long:MAX_NODES=256 --add old:lib=old/libcgshim.so
  python3 -m bench -j eager -c thread_off --add nap:THREAD=nap --fixed-cores -p 2
  python3 -m bench -j mlp -c default --profile
"""


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench",
        description=__doc__,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--quick", action="store_true", help="the quick jobs and contenders, and no second check")
    add("-j", "--jobs", help="names, with commas between")
    add("-c", "--contenders", help="names, with commas between; baselines are added")
    add(
        "--add",
        type=catalog.parse_contender,
        action="append",
        default=[],
        metavar="NAME:KNOB=VALUE,...",
        help="one more contender; lib=PATH picks its library, and cores=1 confines it",
    )
    add("-r", "--rounds", type=positive, default=8, help="turns for each contender (8)")
    add("-p", "--processes", type=positive, default=1, help="processes that share them (1)")
    add("--round-ms", type=positive, default=100, help="the plain program's turn (100)")
    add("--settle", type=positive, default=2, metavar="ROUNDS", help="untimed ones at first (2)")
    add("--stats-for", metavar="NAMES", help="only these contenders write stats, which takes time")
    add(
        "--fixed-cores",
        action="store_true",
        help="pin the program's threads to one core, and cgshim's to others; not in threaded jobs",
    )
    add("--profile", type=float, nargs="?", const=1, default=0, metavar="SECONDS", help="sample")
    add("--limit", type=positive, default=540, metavar="SECONDS", help="then stop and report (540)")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only tries the jobs out")
    return machine.parse_options(parser)


def select(listed: str, known: Iterable[str], groups: Mapping[str, Iterable[str]]) -> set[str]:
    names = {name for word in listed.split(",") for name in groups.get(word, [word])}
    if unknown := names.difference(known):
        sys.exit(f"unknown: {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}")
    return names


def choose(options: argparse.Namespace) -> tuple[list[Job], list[Contender]]:
    usual = "quick" if options.quick else "all"
    jobs = select(options.jobs or usual, JOBS, catalog.JOB_GROUPS)
    names = select(options.contenders or usual, CONTENDERS, catalog.CONTENDER_GROUPS)
    names |= {CONTENDERS[name].baseline for name in names} | {c.baseline for c in options.add}
    contenders = []
    for contender in [c for c in CONTENDERS.values() if c.name in names] + options.add:
        if contender.library and not (options.build / contender.library).exists():
            sys.exit(f"{contender.name} needs {options.build / contender.library}: build it first")
        contenders.append(contender)
    return [job for job in JOBS.values() if job.name in jobs], contenders


class Report:
    """The files in the output folder, which are brought up to date after each heat."""

    def __init__(self, folder: Path, host: dict[str, str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.host = host
        self.heats: dict[str, list[list[results.Run]]] = defaultdict(list)
        self.rechecks: dict[str, list[list[results.Run]]] = defaultdict(list)

    def write(self) -> dict[str, Any]:
        summary = {
            job: results.summarise(self.heats[job], self.rechecks[job])
            for job in JOBS
            if job in self.heats
        }
        report = {"command": sys.argv[1:], "machine": self.host, "summary": summary}
        raw = {**report, "heats": self.heats, "rechecks": self.rechecks}
        (self.folder / "bench.json").write_text(json.dumps(raw, default=dataclasses.asdict))
        (self.folder / "bench.md").write_text(tables.render(report, tables.as_markdown))
        return report

    def write_logs(self, setup: Setup) -> None:
        logs = {each.log.stem: each.log.read_text(errors="replace") for each in setup.started}
        text = "".join(f"== {name}\n{log[-20000:]}\n" for name, log in logs.items() if log)
        (self.folder / "bench.log").write_text(text)

    def describe_profiles(self, most: int) -> str:
        return "".join(
            profiles.describe(f"{job}, {run.contender}", Path(run.samples), most)
            for job, heats in self.heats.items()
            for heat in heats
            for run in heat
            if run.samples
        )


def give_up(*_: object) -> None:
    raise KeyboardInterrupt


def measure(schedule: Schedule, report: Report, limit: int) -> bool:
    """Whether every heat ran."""
    signal.signal(signal.SIGALRM, give_up)
    signal.signal(signal.SIGTERM, give_up)
    signal.alarm(limit)
    try:
        for heat, runs in schedule.run():
            (report.rechecks if heat.deterministic else report.heats)[heat.job.name].append(runs)
            report.write()
    except KeyboardInterrupt:
        return False
    finally:
        signal.alarm(0)
        for process in schedule.setup.started:
            process.child.kill()
        report.write_logs(schedule.setup)
    return True


def prepare(options: argparse.Namespace, scratch: Path, host: dict[str, str]) -> Schedule:
    jobs, contenders = choose(options)
    names = [contender.name for contender in contenders]
    needed = [f"worker_{job.cudart}" for job in jobs if job.native]
    setup = Setup(
        build=options.build,
        scratch=scratch,
        knobs=dict(options.set),
        programs={},
        cores=machine.Cores.find(),
        device=options.device,
        round_seconds=options.round_ms / 1e3,
        profile_seconds=options.profile,
        fixed_cores=options.fixed_cores,
        settling_rounds=options.settle,
        stats_for=select(options.stats_for, names, {}) if options.stats_for else set(names),
    )
    os.sched_setaffinity(0, setup.cores.background)
    schedule = Schedule(setup, int(host.get("device_mb", 16384)) / 1024, recheck=not options.quick)
    for job in jobs:
        schedule.add(job, contenders, options.processes, options.rounds)
    setup.programs = programs.programs(needed + ["sampler"] * bool(options.profile), setup.build)
    return schedule


def main() -> int:
    began = time.monotonic()
    options = parse_options()
    host = machine.describe_gpu() if options.device == "cuda" else machine.describe()
    report = Report(options.out, host)
    with tempfile.TemporaryDirectory(prefix="cgshim-bench-") as scratch:
        finished = measure(prepare(options, Path(scratch), host), report, options.limit)
        if options.profile:
            (report.folder / "profile.txt").write_text(report.describe_profiles(most=30))
            print(report.describe_profiles(most=6))
    final = report.write()
    print(tables.render(final, tables.as_text))
    ending = "Finished" if finished else "STOPPED EARLY"
    print(f"{ending} after {time.monotonic() - began:.0f} s; results are in {report.folder}")
    return 0 if finished and not tables.problems(final["summary"]) else 1


if __name__ == "__main__":
    sys.exit(main())
