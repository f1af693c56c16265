"""Check the step time in the stats against five PyTorch jobs' own timers, on a real GPU.

    PYTHONPATH=. python3 tests/gpu/step_times.py

Each job runs with cgshim at work and under CGSHIM_MODE=off. Both figures must be within 5%, and
where it is plain what bounds a job, the stats must say so.
"""

import argparse
import json
import select
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench import machine

sys.path.append(str(machine.ROOT / "cli"))
from cgshim.report.fields import Fields
from cgshim.report.timing import Timing

TOLERANCE = 0.05
MODES = ("off", "auto")
PATIENCE = 180  # seconds


@dataclass(frozen=True)
class Case:
    steps: int
    bound: str | None = None
    sleep: float = 0  # seconds in each step, as if for data
    gpu_cycles: int = 0  # spent in each step, so that no GPU is fast enough to wait for the host


CASES = {
    "mlp": Case(800, "the host"),  # no sync
    "gpt2_decode": Case(480, "the host"),  # a sync in each step, and shapes that grow
    "resnet50_logged": Case(160),  # a sync in each step, and a GPU about as slow as the host
    "layoutlm_big": Case(64, "the GPU", gpu_cycles=60_000_000),  # no sync, so the queue fills
    "policy": Case(800, "other waits", sleep=0.002),
}


def run_job(name: str) -> None:
    """Prints the step time in nanoseconds, taken as programs do: after a warm-up, between syncs."""
    import torch
    import torch._dynamo  # an optimiser would, during its turn

    from bench.torch_jobs import BUILDERS

    case = CASES[name]
    job = BUILDERS[name]()
    print("ready", flush=True)
    input()
    job.place("cuda", lambda function: function, capturable=False)

    def mean_ns(steps: int) -> int:
        start = time.perf_counter_ns()
        for _ in range(steps):
            if case.sleep:
                time.sleep(case.sleep)
            if case.gpu_cycles:
                torch.cuda._sleep(case.gpu_cycles)
            job.finish(job.launch())
        torch.cuda.synchronize()
        return (time.perf_counter_ns() - start) // steps

    # The same steps as the stats cover, since the machine's pace drifts by as much as is allowed.
    mean_ns(case.steps // 2)
    print(mean_ns(case.steps * 7 // 16))
    mean_ns(case.steps // 16)


def start(name: str, mode: str, options: argparse.Namespace, stats: Path) -> subprocess.Popen:
    knobs = {**dict(options.set), "CGSHIM_MODE": mode, "CGSHIM_STATS": str(stats)}
    return subprocess.Popen(
        [sys.executable, __file__, "--inside", name],
        env=machine.environment([options.build / "libcgshim.so"], knobs),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def check(name: str, child: subprocess.Popen, stats: Path) -> dict:
    try:
        output, _ = child.communicate("go\n", PATIENCE)
    except subprocess.TimeoutExpired:
        child.kill()
        return {"fault": "it timed out"}
    if child.returncode != 0 or not stats.exists():
        return {"fault": f"no stats; exit status {child.returncode}"}
    written = json.loads(stats.read_text())
    timing = written["timing"]
    result = {"own_ns": int(output.split()[-1]), "timing": timing, "fault": None}
    if not timing or not timing["step_ns"]:
        return {**result, "fault": "no step was found"}
    result["error"] = timing["step_ns"] / result["own_ns"] - 1
    result["bound"] = Timing.read(Fields(written, name)).bound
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
        f"bound by {result['bound']:11}  {verdict}"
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
    runs = [(name, mode) for name in options.job or CASES for mode in MODES]
    with tempfile.TemporaryDirectory() as folder:
        # All load at once, and then take turns with the GPU.
        files = [Path(folder, f"{name}.{mode}") for name, mode in runs]
        children = [start(*run, options, stats) for run, stats in zip(runs, files, strict=True)]
        deadline = time.monotonic() + PATIENCE
        for child in children:
            if select.select([child.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
                child.stdout.readline()
            else:
                child.kill()
        for (name, mode), child, stats in zip(runs, children, files, strict=True):
            results.append({"job": name, "mode": mode, **check(name, child, stats)})
            print(f"{name:16}{mode:5}{describe(results[-1])}", flush=True)
    options.out.mkdir(parents=True, exist_ok=True)
    record = json.dumps({"machine": host, "results": results}, indent=1)
    (options.out / "step_times.json").write_text(record)
    return int(any(result["fault"] for result in results))


if __name__ == "__main__":
    sys.exit(main())
