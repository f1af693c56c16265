"""A Triton kernel in a loop, with a scalar that changes and buffers that swap."""

import torch
import triton
import triton.language as tl

from bench.torch_jobs import digest

SIZE = 5000
BLOCK = 256


@triton.jit
def shift(source, target, amount, size, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(source + (index + 1) % size)
    tl.store(target + index, value + tl.sin(value + amount), mask=index < size)


torch.manual_seed(0)
here, there = torch.rand(2, SIZE, device="cuda")
for step in range(4000):
    shift[(triton.cdiv(SIZE, BLOCK),)](here, there, step / 7, SIZE, BLOCK=BLOCK)
    here, there = there, here
    if step % 100 == 0:
        print(here[0].item())
print(digest([here]))
