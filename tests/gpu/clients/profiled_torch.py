"""Trains, with a few steps in the middle under torch.profiler: `profiled_torch.py FOLDER DEVICE`.

It writes the result, and each operator's share of the GPU's work, to FOLDER/0.result.
"""

import json
import sys
from pathlib import Path

import torch

from bench.catalog import Style
from bench.torch_jobs import BUILDERS
from bench.torch_worker import Runner

SYNC_EVERY = 4


def train(runner: Runner, steps: int) -> None:
    for _ in range(steps // SYNC_EVERY):
        runner.run(SYNC_EVERY)


def main(folder: str, device: str) -> None:
    runner = Runner(BUILDERS["mlp"], Style.PLAIN, device)
    train(runner, 100)
    with torch.profiler.profile() as profile:
        train(runner, 12)
    train(runner, 300)

    given: dict[str, list[float]] = {}
    total_us = 0.0
    for event in profile.events():
        if event.device_type == torch.autograd.DeviceType.CPU:
            for kernel in event.kernels:
                given.setdefault(f"{event.name}: {kernel.name}", []).append(kernel.duration)
        elif not event.is_user_annotation:
            total_us += event.time_range.elapsed_us()
    result = {"digest": runner.digest(), "given_us": given, "total_us": total_us}
    Path(folder, "0.result").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
