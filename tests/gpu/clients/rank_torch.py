"""One rank of a training job, for torchrun: `rank_torch.py ddp|fsdp2 FOLDER DEVICE`.

It leaves FOLDER/RANK.ready and waits for FOLDER/go, so that several jobs can start at once and
then take turns. It writes its result and its median step time to FOLDER/RANK.result.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import torch
from torch import distributed, nn
from torch.distributed.fsdp import fully_shard

from bench.torch_jobs import digest
from examples.train import BATCH, WIDTH, make_model

STEPS_PER_SYNC = 2
WARM_UP_SYNCS = 10
TIMED_SYNCS = 12
# Ranks that share a GPU wait a time slice for each collective, so a step needs much work between.
STACKED_MODELS = 8
SHARDS = 2


def join(device: str) -> int:
    rank = int(os.environ["RANK"])
    if device == "cuda":
        gpus = torch.cuda.device_count()
        torch.cuda.set_device(rank % gpus)
        if gpus < int(os.environ["WORLD_SIZE"]):
            # NCCL refuses two ranks on one GPU, unless it takes them for two machines.
            os.environ["NCCL_HOSTID"] = f"rank{rank}"
    distributed.init_process_group("nccl" if device == "cuda" else "gloo")
    return rank


def spread(model: nn.Sequential, kind: str, device: str) -> nn.Module:
    if kind == "ddp":
        return nn.parallel.DistributedDataParallel(model)
    mesh = distributed.DeviceMesh.from_group(distributed.group.WORLD, device)
    size = len(model) // SHARDS
    shards = [fully_shard(model[at : at + size], mesh=mesh) for at in range(0, len(model), size)]
    return fully_shard(nn.Sequential(*shards), mesh=mesh)


def main(kind: str, folder: str, device: str) -> None:
    rank = join(device)
    torch.manual_seed(0)
    stack = nn.Sequential(*(make_model() for _ in range(STACKED_MODELS)))
    model = spread(stack.to(device), kind, device)
    optimizer = torch.optim.AdamW(model.parameters())
    torch.manual_seed(1 + rank)
    distributed.barrier()
    Path(folder, f"{rank}.ready").touch()
    while not Path(folder, "go").exists():
        time.sleep(0.02)
    step_ms, losses = [], []
    for _ in range(WARM_UP_SYNCS + TIMED_SYNCS):
        began = time.perf_counter()
        for _ in range(STEPS_PER_SYNC):
            inputs = torch.randn(BATCH, WIDTH, device=device)
            loss = nn.functional.mse_loss(model(inputs), inputs.abs())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        losses.append(loss.item())
        step_ms.append(1e3 * (time.perf_counter() - began) / STEPS_PER_SYNC)
    own = [each.to_local() if kind == "fsdp2" else each for each in model.parameters()]
    result = {
        "digest": digest([*own, torch.tensor(losses)]),
        "step_ms": statistics.median(step_ms[WARM_UP_SYNCS:]),
    }
    Path(folder, f"{rank}.result").write_text(json.dumps(result))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
