"""Check the step time in the stats against five PyTorch jobs' own timers, on a real GPU.

    PYTHONPATH=. python3 tests/gpu/step_times.py

Each job runs with cgshim at work and under CGSHIM_MODE=off. Both figures must be within 5%, and
where it is plain what bounds a job, the stats must say so.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench import machine

TOLERANCE = 0.05
MODES = ("off", "auto")
PATIENCE = 180  # seconds


@dataclass(frozen=True)
class Case:
    steps: int
    bound: str | None = None  # "host", "gpu" or "other"
    sleep: float = 0  # seconds in each step, as if for data


CASES = {
    "mlp": Case(1200, "host"),  # no sync
    "gpt2_decode": Case(480, "host"),  # a sync in each step, and shapes that grow
    "resnet50_logged": Case(160),  # a sync in each step, and a GPU about as slow as the host
    "layoutlm_big": Case(120, "gpu"),  # no sync, so the queue fills
    "policy": Case(1200, "other", sleep=0.002),
}


def run_job(name: str) -> None:
    """Prints the step time in nanoseconds, taken as programs do: after a warm-up, between syncs."""
    import torch

    from bench.torch_jobs import BUILDERS

    case = CASES[name]
    job = BUILDERS[name]()
    job.place("cuda", lambda function: function, capturable=False)

    def mean_ns(steps: int) -> int:
        start = time.perf_counter_ns()
        for _ in range(steps):
            if case.sleep:
                time.sleep(case.sleep)
            job.finish(job.launch())
        torch.cuda.synchronize()
        return (time.perf_counter_ns() - start) // steps

    warm_up = case.steps * 2 // 5
    mean_ns(warm_up)
    print(mean_ns(case.steps - warm_up))


def check(name: str, mode: str, options: argparse.Namespace) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "stats.json")
        knobs = {**dict(options.set), "CGSHIM_MODE": mode, "CGSHIM_STATS": str(stats)}
        done = subprocess.run(
            [sys.executable, __file__, "--inside", name],
            env=machine.environment([options.build / "libcgshim.so"], knobs),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        if done.returncode != 0 or not stats.exists():
            return {"fault": f"no stats; exit status {done.returncode}: {done.stderr[-300:]}"}
        timing = json.loads(stats.read_text())["timing"]
    result = {"own_ns": int(done.stdout.split()[-1]), "timing": timing, "fault": None}
    if not timing or not timing["step_ns"]:
        return {**result, "fault": "no step was found"}
    result["error"] = timing["step_ns"] / result["own_ns"] - 1
    result["bound"] = max(("host", "gpu", "other"), key=lambda part: timing[f"{part}_ns"])
    if abs(result["error"]) > TOLERANCE:
        result["fault"] = "the times differ"
    elif CASES[name].bound not in (None, result["bound"]):
        result["fault"] = f"it should be bound by {CASES[name].bound}"
    return result


def describe(result: dict) -> str:
    verdict = f"FAILED: {result['fault']}" if result["fault"] else "ok"
    if "error" not in result:
        return verdict
    timing = result["timing"]
    return (
        f"own {result['own_ns'] / 1e6:8.3f} ms, stats {timing['step_ns'] / 1e6:8.3f} ms "
        f"({result['error']:+.1%}), {timing['step_launches']:5} launches, "
        f"bound by {result['bound']:5}  {verdict}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--job", action="append", choices=CASES, help="run only this one")
    parser.add_argument("--inside", choices=CASES, help=argparse.SUPPRESS)
    options = machine.parse_options(parser)
    if options.inside:
        run_job(options.inside)
        return 0
    host = machine.describe_gpu()
    results = []
    for name in options.job or CASES:
        for mode in MODES:
            results.append({"job": name, "mode": mode, **check(name, mode, options)})
            print(f"{name:16}{mode:5}{describe(results[-1])}", flush=True)
    options.out.mkdir(parents=True, exist_ok=True)
    record = json.dumps({"machine": host, "results": results}, indent=1)
    (options.out / "step_times.json").write_text(record)
    return int(any(result["fault"] for result in results))


if __name__ == "__main__":
    sys.exit(main())
