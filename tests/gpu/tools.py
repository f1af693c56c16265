"""Check cgshim under profilers and under torchrun, on a real GPU. One job works at a time."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench import machine, tables
from bench.results import steady_share, top_reason
from cases import CLIENTS, MOST, SOME, XLA, script
from runner import MODES, execute

DEVICE = "cuda"
LEAST_ATTRIBUTED = 0.99
# The clients profile about a thirtieth of their steps.
MOST_PROFILED = 0.1
LEAST_SPEED_UP = 1.0
RANKS = 2
ROUNDS = 3
SECONDS = 120
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}

Figures = dict[str, Any]


class JobError(Exception):
    """A job did not run to its end."""


@dataclass
class Job:
    """What one run left. The lists have an entry for each rank."""

    results: list[dict[str, Any]]
    stats: list[dict[str, Any]]
    errors: str

    @property
    def digests(self) -> list[str]:
        return [result["digest"] for result in self.results]


class Jobs:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch

    def run(self, command: Sequence[str], settings: Mapping[str, str], **knobs: str) -> Job:
        return self.run_in(Path(tempfile.mkdtemp(dir=self.scratch)), command, settings, knobs)

    def take_turns(
        self, command: Sequence[str], settings: Mapping[str, str], modes: Sequence[str | None]
    ) -> list[Job]:
        """All start at once, and then each is told to go when the one before has its results."""
        folders = [Path(tempfile.mkdtemp(dir=self.scratch)) for _ in modes]
        with ThreadPoolExecutor(len(modes)) as pool:
            runs = {
                folder: pool.submit(
                    self.run_in, folder, command, settings, {"MODE": mode} if mode else {}
                )
                for folder, mode in zip(folders, modes, strict=True)
            }

            def await_files(folder: Path, ending: str) -> None:
                while len(list(folder.glob(f"*.{ending}"))) < RANKS and not runs[folder].done():
                    time.sleep(0.05)

            for folder in folders:
                await_files(folder, "ready")
            for folder in folders:
                (folder / "go").touch()
                await_files(folder, "result")
            return [run.result() for run in runs.values()]

    def run_in(
        self,
        folder: Path,
        command: Sequence[str],
        settings: Mapping[str, str],
        knobs: Mapping[str, str],
    ) -> Job:
        """With no knobs, it runs without the library."""
        environment = machine.environment([], settings)
        if knobs:
            named = {f"CGSHIM_{name}": value for name, value in knobs.items()}
            named |= {"CGSHIM_STATS": f"{folder}/%r-%p.stats", **dict(self.options.set)}
            library = self.options.build / "libcgshim.so"
            environment = machine.environment([library], {**settings, **named})
        error = execute([*command, str(folder), DEVICE], environment, folder, SECONDS)
        errors = (folder / "stderr").read_text(errors="replace")
        if error:
            raise JobError(f"{knobs or 'plain'}: {error}\n{errors[-3000:]}")

        def read(ending: str) -> list[dict[str, Any]]:
            return [json.loads(path.read_text()) for path in sorted(folder.glob(f"*.{ending}"))]

        stats = [each for each in read("stats") if each["launches"]]
        if knobs and len(stats) != len(read("result")):
            raise JobError(f"{knobs}: {len(stats)} processes wrote stats with launches")
        return Job(read("result"), stats, errors)


def attributed_share(plain: Job, job: Job) -> float:
    """Of the GPU's time, how much went to the operator that has that kernel without cgshim."""
    expected, result = plain.results[0]["given_us"], job.results[0]
    right_us = sum(
        sum(times[: len(expected.get(pair, ()))]) for pair, times in result["given_us"].items()
    )
    return float(right_us / result["total_us"]) if result["total_us"] else 0.0


def check_standing_aside(plain: Job, job: Job, mode: str, least_share: float) -> Iterator[str]:
    (stats,) = job.stats
    if job.digests != plain.digests:
        yield f"{mode}: DIFFERENT RESULT"
    if (warnings := job.errors.count("CGSHIM_PROFILED")) != 1:
        yield f"{mode}: {warnings} warnings of the profiler"
    profiled = stats["direct"].get("profiler", 0)
    if not 0 < profiled < MOST_PROFILED * stats["launches"]:
        yield f"{mode}: it stood aside for {profiled} of {stats['launches']} launches"
    if mode == "graph" and steady_share(stats) < least_share:
        yield f"{mode}: it replayed {steady_share(stats):.1%} after the profile"


def check_torch_profiler(jobs: Jobs, figures: Figures) -> Iterator[str]:
    run = partial(jobs.run, script("profiled_torch.py"), {})
    plain = run()
    figures["attributed_plain"] = attributed_share(plain, plain)
    for mode in MODES:
        job = run(MODE=mode)
        share = figures[f"attributed_{mode}"] = attributed_share(plain, job)
        if share < LEAST_ATTRIBUTED:
            yield f"{mode}: {share:.1%} of the GPU's time went to the right operators"
        yield from check_standing_aside(plain, job, mode, MOST)
    kept_on = run(MODE="graph", PROFILED="on")
    figures["attributed_kept_on"] = attributed_share(plain, kept_on)
    if kept_on.stats[0]["direct"].get("profiler") or steady_share(kept_on.stats[0]) < MOST:
        yield "CGSHIM_PROFILED=on did not keep it at work"
    if kept_on.digests != plain.digests:
        yield "CGSHIM_PROFILED=on: DIFFERENT RESULT"


def check_jax_profiler(jobs: Jobs, figures: Figures) -> Iterator[str]:
    run = partial(jobs.run, script("profiled_jax.py"), XLA)
    plain, job = run(), run(MODE="graph")
    figures["launches"] = job.stats[0]["launches"]
    figures["profiled"] = job.stats[0]["direct"].get("profiler", 0)
    yield from check_standing_aside(plain, job, "graph", SOME)


def check_ranks(job: Job, mode: str) -> Iterator[str]:
    if [stats["rank"] for stats in job.stats] != list(map(str, range(RANKS))):
        yield f"{mode}: the stats do not name each rank once"
    for stats in job.stats:
        if stats["pass_through"]:
            yield f"{mode}: passed through: {stats['pass_through']}"
        # With peer memory there are no graphs, by design, and launches are only held.
        sent_later = stats["replayed"] + stats["direct"].get("peer_memory", 0)
        if mode == "graph" and sent_later < SOME * stats["launches"]:
            yield f"{mode}: hardly anything was replayed, mostly for `{top_reason(stats)}`"


def check_training(kind: str, jobs: Jobs, figures: Figures) -> Iterator[str]:
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={RANKS}"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*launcher, str(CLIENTS / "rank_torch.py"), kind]
    # Alternating, so that a slow spell of the machine falls on both.
    *pairs, graph = jobs.take_turns(command, LOOPBACK, [None, "auto"] * ROUNDS + ["graph"])
    plain, auto = pairs[::2], pairs[1::2]

    figures["plain_ms"] = [job.results[0]["step_ms"] for job in plain]
    figures["cgshim_ms"] = [job.results[0]["step_ms"] for job in auto]
    times = zip(figures["plain_ms"], figures["cgshim_ms"], strict=True)
    figures["speed_up"] = statistics.median(before / after for before, after in times)
    figures["replayed"] = [steady_share(stats) for stats in auto[-1].stats]
    figures["top_reason"] = top_reason(auto[-1].stats[0])

    if any(job.digests != plain[0].digests for job in plain):
        yield "the plain job differs from itself"
    elif any(job.digests != plain[0].digests for job in (*auto, graph)):
        yield "DIFFERENT RESULT"
    if figures["speed_up"] < LEAST_SPEED_UP:
        yield "it is slower with cgshim"
    yield from check_ranks(auto[-1], "auto")
    yield from check_ranks(graph, "graph")


CHECKS: dict[str, Callable[[Jobs, Figures], Iterator[str]]] = {
    "torch_profiler": check_torch_profiler,
    "jax_profiler": check_jax_profiler,
    "ddp": partial(check_training, "ddp"),
    "fsdp2": partial(check_training, "fsdp2"),
}


def judge(name: str, jobs: Jobs) -> dict[str, Any]:
    figures: Figures = {}
    complaints: list[str] = []
    try:
        complaints.extend(CHECKS[name](jobs, figures))
    except JobError as error:
        complaints.append(str(error))
    print(f"{name}: {'FAILED' if complaints else 'passed'} {json.dumps(figures)}", flush=True)
    for complaint in complaints:
        print(f"  {complaint}", flush=True)
    return {"figures": figures, "complaints": complaints}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/gpu/run-tools", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CHECK", help=f"{', '.join(CHECKS)} (all)")
    options = machine.parse_options(parser)
    if unknown := set(options.names) - set(CHECKS):
        parser.error(f"there is no check called {min(unknown)}")
    host = machine.describe_gpu()
    if not (options.build / "libcgshim.so").exists():
        sys.exit(f"There is no libcgshim.so in {options.build}: run scripts/build.")
    print(tables.machine_line(host))
    options.out.mkdir(parents=True, exist_ok=True)
    results = {}
    with tempfile.TemporaryDirectory(prefix="cgshim-gpu-") as scratch:
        for name in options.names or CHECKS:
            results[name] = judge(name, Jobs(options, Path(scratch)))
            report = json.dumps({"machine": host, "checks": results}, indent=1)
            (options.out / "tools.json").write_text(report)
    return int(any(result["complaints"] for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
