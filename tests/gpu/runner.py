"""Check real clients on a real GPU: each must print the same with and without cgshim."""

import argparse
import contextlib
import fnmatch
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from bench import machine, programs, tables
from bench.results import steady_share, top_reason
from cases import CASES, SOME, Outcome

MODES = ("graph", "auto")


def execute(command, environment, folder, seconds):
    """Returns what went wrong, if anything."""
    with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
        if seconds <= 0:
            return "not run: out of time"
        try:
            child = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )
        except OSError as error:
            return str(error)
    try:
        status = child.wait(seconds)
    except subprocess.TimeoutExpired:
        child.terminate()  # gently first, so that torchrun ends its ranks
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(3)
        child.kill()
        return "timed out"
    last_words = (folder / "stderr").read_text(errors="replace").strip().splitlines()[-1:]
    return None if status == 0 else ": ".join([f"exit status {status}", *last_words])


def read_outcome(error, folder):
    lines = (folder / "stdout").read_text(errors="replace").splitlines()
    facts = [line.split() for line in lines if line.startswith("# ")]
    stats = [json.loads(path.read_text()) for path in sorted(folder.glob("*.stats"))]
    dump = [line for path in folder.glob("*.dump") for line in path.read_text().splitlines()]
    return Outcome(
        error,
        [line for line in lines if not line.startswith("# ")],
        {name: int(value) for _, name, value in facts},
        [each for each in stats if each["launches"]],
        [json.loads(line) for line in dump],
        (folder / "stderr").read_text(errors="replace"),
    )


class Suite:
    def __init__(self, options, scratch):
        self.options = options
        self.scratch = scratch
        self.deadline = time.monotonic() + options.limit
        self.programs = {}
        self.results = {}

    def environment(self, case, role, folder):
        settings = {"TORCHINDUCTOR_COMPILE_THREADS": "2", **case.environment}
        if role not in MODES:
            return machine.environment([], settings)
        name = "rank%q{RANK}" if case.ranks else "%p"
        knobs = {"CGSHIM_MODE": role, "CGSHIM_STATS": f"{folder}/{name}.stats"}
        if case.dump:
            knobs["CGSHIM_DUMP"] = f"{folder}/{name}.dump"
        library = self.options.build / "libcgshim.so"
        return machine.environment([library], {**settings, **knobs, **dict(self.options.set)})

    def run(self, case, role):
        if role == "plain" and not case.compared:
            return None
        folder = self.scratch / f"{case.name}.{role}"
        folder.mkdir()
        command = [word.replace("{build}", str(self.options.build)) for word in case.command]
        command = command or [self.programs[case.name]]
        seconds = min(case.seconds, self.deadline - time.monotonic())
        error = execute(command, self.environment(case, role, folder), folder, seconds)
        # Compile workers leave small dumps of their own.
        dumps = sorted(folder.glob("*.dump"), key=lambda dump: dump.stat().st_size)
        for dump in dumps[-1:] if case.keep_dump else ():
            shutil.copy(dump, self.options.out / f"{case.name}.{role}.jsonl")
        try:
            return read_outcome(error, folder)
        except ValueError as unreadable:
            return Outcome(error or f"unreadable output: {unreadable}", [], {}, [], [])

    def complaints(self, case, mode, plain, shimmed):
        for role, outcome in ("plain", plain), (mode, shimmed):
            if outcome and outcome.error:
                yield f"{role}: {outcome.error}"
                return
        if plain and not plain.lines:
            yield "it printed nothing to compare"
        if plain and plain.lines != shimmed.lines:
            repeats = self.run(case, f"plain_for_{mode}").lines == plain.lines
            yield "DIFFERENT OUTPUT" if repeats else "the plain program differs from itself"
        if len(shimmed.stats) != max(1, case.ranks):
            yield f"{len(shimmed.stats)} processes wrote stats with launches"
            return
        for stats in shimmed.stats:
            if stats["pass_through"] and not case.faults:
                yield f"passed through: {stats['pass_through']}"
            if mode == case.mode and steady_share(stats) < case.least_share:
                yield f"replayed under {case.least_share:.0%}"
            is_sparse = case.may_be_sparse and top_reason(stats) == "sparse"
            least_replayed = min(SOME, case.least_share) * stats["launches"]
            if case.has_tiny_batches:
                least_replayed = 1
            if stats["replayed"] < least_replayed and not is_sparse:
                yield "hardly anything was replayed"
        if case.check and (complaint := case.check(plain, shimmed)):
            yield complaint

    def judge(self, case, mode, plain, shimmed):
        complaints = list(dict.fromkeys(self.complaints(case, mode, plain, shimmed)))
        self.results[f"{case.name} {mode}"] = {
            "about": case.about,
            "mode": mode,
            "same": plain
            and not plain.error
            and not shimmed.error
            and plain.lines == shimmed.lines,
            "complaints": complaints,
            "facts": {"plain": plain and plain.facts, "cgshim": shimmed.facts},
            "stats": shimmed.stats,
        }
        print(f"{case.name}, {mode}: {'FAILED' if complaints else 'passed'}", flush=True)

    def run_together(self, cases, processes):
        """Yields each time a case has been judged."""
        with ThreadPoolExecutor(processes) as runners, ThreadPoolExecutor(len(CASES)) as judges:

            def judge(case, runs):
                plain, *shimmed = (run.result() for run in runs)
                for mode, outcome in zip(self.options.modes, shimmed, strict=True):
                    self.judge(case, mode, plain, outcome)

            def start(case):
                roles = ("plain", *self.options.modes)
                return judges.submit(
                    judge, case, [runners.submit(self.run, case, r) for r in roles]
                )

            for judged in as_completed([start(case) for case in cases]):
                yield judged.result()

    def run_alone(self, cases, processes):
        """The same, but only the plain runs share the GPU: they give no more than the output."""
        with ThreadPoolExecutor(processes) as runners:
            plain_runs = [runners.submit(self.run, case, "plain") for case in cases]
        for case, plain in zip(cases, plain_runs, strict=True):
            for mode in self.options.modes:
                self.judge(case, mode, plain.result(), self.run(case, mode))
            yield

    def run_all(self, cases):
        """Native programs take a second each, and get the GPU to themselves: they seldom sync."""
        native = [case for case in cases if not case.command]
        self.programs = programs.programs([c.name for c in native], self.options.build)
        yield from self.run_alone(native, 1)
        run = self.run_alone if self.options.alone else self.run_together
        yield from run([case for case in cases if case.command], self.options.processes)


def table(results, label):
    rows = [["Client", "Mode", "Same output", "Replayed", "The rest, mostly", "Result"]]
    for name in sorted(results):
        result = results[name]
        stats = result["stats"]
        rows.append(
            [
                label(name, result),
                result["mode"],
                {True: "yes", False: "no", None: "not compared"}[result["same"]],
                ", ".join(f"{steady_share(each):.1%}" for each in stats),
                (top_reason(stats[0]) if stats else None) or "",
                "; ".join(result["complaints"])[:200] or "passed",
            ]
        )
    return rows


def write_results(folder, host, results):
    (folder / "gpu.json").write_text(json.dumps({"machine": host, "cases": results}, indent=1))
    markdown = tables.as_markdown(table(results, lambda _, result: result["about"]))
    (folder / "compatibility.md").write_text(f"{tables.machine_line(host)}\n\n{markdown}\n")


def write_logs(folder, scratch):
    with open(folder / "gpu.log", "w") as log:
        for path in sorted(scratch.glob("*/std*")):
            text = path.read_text(errors="replace")
            log.write(f"== {path.parent.name} {path.name}\n{text[-6000:]}\n" if text else "")


def parse_options():
    parser = argparse.ArgumentParser(
        prog="tests/gpu/run",
        description=__doc__,
        epilog=f"Cases: {', '.join(sorted(case.name for case in CASES))}.",
    )
    add = parser.add_argument
    add("names", nargs="*", default=["*"], metavar="GLOB", help="the cases to run (all)")
    add("--skip", action="append", default=[], metavar="GLOB", help="cases to leave out")
    add("--mode", choices=MODES, help="only this CGSHIM_MODE (both)")
    add("--processes", type=int, default=max(2, len(os.sched_getaffinity(0)) * 3 // 4))
    add("--alone", action="store_true", help="give each run with cgshim the GPU to itself")
    add("--limit", type=int, default=240, metavar="SECONDS", help="then stop and report (240)")
    options = machine.parse_options(parser)
    options.modes = [options.mode] if options.mode else MODES
    for glob in options.names + options.skip:
        if not matching([glob]):
            parser.error(f"no case matches {glob}")
    return options


def matching(globs):
    return [case for case in CASES if any(fnmatch.fnmatch(case.name, glob) for glob in globs)]


def main():
    began = time.monotonic()
    options = parse_options()
    host = machine.describe_gpu()
    if not (options.build / "libcgshim.so").exists():
        sys.exit(f"There is no libcgshim.so in {options.build}: run scripts/build.")
    cases = [case for case in matching(options.names) if case not in matching(options.skip)]
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="cgshim-gpu-") as scratch:
        suite = Suite(options, Path(scratch))
        for _ in suite.run_all(cases):
            write_results(options.out, host, dict(suite.results))
            write_logs(options.out, suite.scratch)
    passed = sum(not result["complaints"] for result in suite.results.values())
    print(tables.as_text(table(suite.results, lambda name, _: name.split()[0])))
    runs = len(cases) * len(options.modes)
    print(f"{passed} of {runs} passed in {time.monotonic() - began:.0f} s: {options.out}")
    return 0 if cases and passed == runs else 1


if __name__ == "__main__":
    sys.exit(main())
