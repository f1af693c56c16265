"""Train a small network with plain PyTorch. Nothing here knows of cgshim.

python3 examples/train.py
LD_PRELOAD=build/libcgshim.so python3 examples/train.py

Losses go to standard output and are the same in both runs; the time goes to standard error.
"""

import argparse
import sys
import time

import torch
from torch import nn

WIDTH = 256
DEPTH = 8
BATCH = 64
REPORT_EVERY = 100


def make_model() -> nn.Module:
    layers: list[nn.Module] = []
    for _ in range(DEPTH):
        layers += [nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.GELU()]
    return nn.Sequential(*layers)


def train(steps: int, device: str) -> None:
    torch.manual_seed(0)
    model = make_model().to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    start = time.perf_counter()
    for step in range(1, steps + 1):
        inputs = torch.randn(BATCH, WIDTH, device=device)
        with torch.autocast(device, dtype=torch.bfloat16):
            loss = nn.functional.mse_loss(model(inputs), inputs.abs())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % REPORT_EVERY == 0:
            print(f"step {step}: loss {loss.item():.9g}")
            elapsed, start = time.perf_counter() - start, time.perf_counter()
            print(f"{1e3 * elapsed / REPORT_EVERY:.3f} ms per step", file=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a small network with plain PyTorch.")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    train(options.steps, options.device)
