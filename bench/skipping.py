"""Measure what skipping the calls of cuBLAS and cuDNN gives, by switching it within one process.

Processes differ by more than the figures that matter here. So a job takes shuffled turns at making
its calls, at skipping them, and at dropping them, which is the limit. Its results are garbage.

A gain is the median of the paired ratios, without the first quarter of the rounds, ± its standard
error. "Launching" ends a turn before its closing sync, which a training step does not have and
which favours the limit. It means nothing for a job that the GPU bounds. "Whole run" compares the
sums of all turns, syncs and learning included.
"""

import argparse
import json
import math
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

from bench import catalog, machine, tables
from bench.catalog import JOBS, Job
from bench.heat import MIN_STEPS, START_SECONDS
from bench.process import Process

USUAL_JOBS = ("mlp", "resnet50", "layoutlm", "gpt2_decode", "llama_generate")
TURN_SECONDS = 0.06
MIN_ROUNDS = 8
RESAMPLES = 200

# By what became of the calls, the seconds of a turn: "launching", and "synced".
Round = dict[str, dict[str, float]]


class Worker:
    def __init__(
        self, job: Job, options: argparse.Namespace, folder: Path, cores: list[int]
    ) -> None:
        self.job = job
        settings = {"PYTORCH_CUDA_ALLOC_CONF": job.allocator} if job.allocator else {}
        self.process = Process(
            job.torch_command(catalog.Style.PLAIN, options.device),
            machine.environment(
                [options.build / catalog.SKIP_SWITCH], {**settings, **dict(options.set)}
            ),
            cores,
            folder / job.name,
        )
        self.process.send("call cgshim_bench_make_calls")
        self.process.send(f"run 0 {job.warm_up}")

    def await_answer(self) -> str:
        answer = self.process.receive(time.monotonic() + START_SECONDS)
        if answer is None:
            raise ChildProcessError(self.process.error)
        return answer

    def turn(self, choice: str, steps: int) -> dict[str, float]:
        self.process.send(f"call cgshim_bench_{choice}_calls")
        self.process.send(f"run {math.ceil(steps / 10)} {steps}")
        synced, _, launching = map(float, self.await_answer().split())
        return {"launching": launching, "synced": synced}

    def measure(self, choices: Sequence[str], seconds: float) -> list[Round]:
        period = self.job.period
        periods = round(TURN_SECONDS / self.turn("make", period)["synced"])
        steps = max(MIN_STEPS, period * max(1, periods))
        end = time.monotonic() + seconds
        rounds: list[Round] = []
        while time.monotonic() < end or len(rounds) < MIN_ROUNDS:
            order = random.Random(len(rounds)).sample(choices, len(choices))
            rounds.append({choice: self.turn(choice, steps) for choice in order})
        return rounds


def gain(rounds: Sequence[Round], choice: str, until: str) -> float:
    return statistics.median(each["make"][until] / each[choice][until] for each in rounds)


def share(rounds: Sequence[Round], until: str) -> float:
    """Of the limit's gain."""
    return (gain(rounds, "skip", until) - 1) / ((gain(rounds, "drop", until) - 1) or math.nan)


def overall_gain(rounds: Sequence[Round]) -> float:
    made, skipped = (sum(each[choice]["synced"] for each in rounds) for choice in ("make", "skip"))
    return made / skipped


def with_error(rounds: Sequence[Round], figure: Callable[[Sequence[Round]], float]) -> str:
    """The error is the figure's spread over samples of the rounds, drawn with replacement."""
    draw = random.Random(0)
    figures = [figure(draw.choices(rounds, k=len(rounds))) for _ in range(RESAMPLES)]
    low, *_, high = statistics.quantiles(figures, n=6)
    return f"{figure(rounds):.3f} ±{(high - low) / 2:.3f}"


def row(name: str, rounds: Sequence[Round]) -> dict[str, str]:
    steady = rounds[len(rounds) // 4 :]
    cells = {"job": name, "rounds": str(len(rounds))}
    for until in "launching", "synced":
        cells[until] = with_error(steady, partial(gain, choice="skip", until=until))
        if "drop" in rounds[0]:
            cells[f"{until}: limit"] = with_error(steady, partial(gain, choice="drop", until=until))
            cells[f"{until}: share"] = with_error(steady, partial(share, until=until))
    return {**cells, "whole run": with_error(rounds, overall_gain)}


def parse_options() -> argparse.Namespace:
    known = [name for name, job in JOBS.items() if not (job.native or job.jax or job.compiles)]
    parser = argparse.ArgumentParser(prog="python3 -m bench.skipping", description=__doc__)
    add = parser.add_argument
    add("--jobs", nargs="+", choices=known, default=USUAL_JOBS)
    add("--seconds", type=float, default=25, help="of turns, for each job (25)")
    add("--one-core", action="store_true", help="or else the threads have fixed cores")
    add("--no-limit", action="store_true", help="never drop the calls")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only tries the jobs out")
    options = machine.parse_options(parser)
    if not (options.build / catalog.SKIP_SWITCH).exists():
        parser.error(f"there is no {options.build / catalog.SKIP_SWITCH}: build with -Dtests=true")
    return options


def measure_all(options: argparse.Namespace, folder: Path) -> dict[str, list[Round]]:
    """All start at once, and none is timed until all have warmed up."""
    cores = machine.Cores.find()
    choices = ("make", "skip") if options.no_limit else ("make", "skip", "drop")
    # The library sees a single core from the start, or more than one from the start.
    starting_cores = cycle([[core] for core in cores.every] if options.one_core else [cores.every])
    workers = [
        Worker(JOBS[name], options, folder, next(starting_cores))
        for name in dict.fromkeys(options.jobs)
    ]
    results = {}
    try:
        for worker in workers:
            worker.await_answer()
        os.sched_setaffinity(0, cores.background)
        for worker in workers:
            worker.process.pin(cores.timed[:1] if options.one_core else cores.timed, apart=True)
            results[worker.job.name] = worker.measure(choices, options.seconds)
            worker.process.dismiss()
            worker.process.wait(time.monotonic() + START_SECONDS)
    except ChildProcessError as error:
        print(f"{worker.job.name} failed: {error}", file=sys.stderr)
    finally:
        for worker in workers:
            worker.process.child.kill()
    return results


def main() -> int:
    options = parse_options()
    host = machine.describe_gpu() if options.device == "cuda" else machine.describe()
    with tempfile.TemporaryDirectory(prefix="cgshim-skipping-") as scratch:
        results = measure_all(options, Path(scratch))
    if results:
        options.out.mkdir(parents=True, exist_ok=True)
        (options.out / "skipping.json").write_text(json.dumps({"machine": host, **results}))
        table = tables.from_rows([row(name, rounds) for name, rounds in results.items()])
        print(tables.machine_line(host), tables.as_markdown(table), sep="\n\n")
    return 0 if set(results) == set(options.jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
