"""Calls of cuBLAS and cuDNN whose operands are somewhere else each time: `moving_operands.py`.

It prints a checksum for each kind of call, which must be the same with and without the library.
"""

import itertools
import math
import random
from functools import partial

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

CALLS = 240
WINDOW = 64 << 20
BOUNDARY = 1 << 32
# Rows, columns and depth: decoding, split along the depth, odd, and large.
MATRICES = [(1, 768, 768), (8, 64, 8192), (64, 256, 256), (129, 127, 65), (1024, 1024, 512)]
# Channels, filter size and stride.
FILTERS = [(64, 3, 1), (3, 7, 2), (256, 1, 1)]


class Memory:
    """Two windows of random numbers. In the middle of one, the upper half of an address changes."""

    def __init__(self):
        large = torch.empty(BOUNDARY + WINDOW, dtype=torch.uint8, device="cuda")
        start = -(large.data_ptr() + WINDOW // 2) % BOUNDARY
        self.windows = [large[start : start + WINDOW], torch.empty_like(large[:WINDOW])]
        self.draw = random.Random(0)
        self.is_aligned = True

    def fill(self, dtype):
        self.dtype = dtype
        for window in self.windows:
            window.view(dtype).normal_()

    def tensor(self, *shape):
        size = math.prod(shape) * self.dtype.itemsize
        start = self.draw.randrange(WINDOW - size - 512) // 512 * 512
        if not self.is_aligned:
            start += self.draw.choice([0, self.dtype.itemsize, 16])
        return self.draw.choice(self.windows)[start : start + size].view(self.dtype).view(shape)

    def image(self, count, channels, side):
        return self.tensor(count, side, side, channels).permute(0, 3, 1, 2)


def with_gradients(function, *inputs):
    inputs = [tensor.requires_grad_() for tensor in inputs]
    result = function(*inputs)
    return result, *torch.autograd.grad(result, inputs, result.detach())


def matrix_calls(new):
    for m, n, k in MATRICES:
        yield "mm", lambda m=m, n=n, k=k: [new(m, k) @ new(k, n)]
        yield "linear", lambda m=m, n=n, k=k: [functional.linear(new(m, k), new(n, k), new(n))]
        yield "bmm", lambda m=m, n=n, k=k: [new(2, m, k) @ new(2, k, n)]
    yield "dot", lambda: [new(10000) @ new(10000)]
    yield "mv", lambda: [new(512, 512) @ new(512)]


def convolve(memory, channels, side, stride):
    convolution = partial(functional.conv2d, stride=stride)
    return with_gradients(
        convolution, memory.image(4, channels, 28), memory.image(64, channels, side)
    )


def normalise(memory):
    def norm(images, scale, bias):
        return functional.batch_norm(images, None, None, scale, bias, training=True)

    return with_gradients(norm, memory.image(4, 64, 28), memory.tensor(64), memory.tensor(64))


def attend(new, queries):
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        keys, values = new(2, 12, 128, 64), new(2, 12, 128, 64)
        return [functional.scaled_dot_product_attention(new(2, 12, queries, 64), keys, values)]


def dnn_calls(memory):
    if memory.dtype in (torch.bfloat16, torch.float32):
        yield from (("conv2d", partial(convolve, memory, *sizes)) for sizes in FILTERS)
    if memory.dtype == torch.float32:
        yield "batch_norm", partial(normalise, memory)
    if memory.dtype.itemsize == 2:
        yield from (("attention", partial(attend, memory.tensor, n)) for n in (1, 128))


def checksum(memory, call, may_misalign):
    total = torch.zeros((), dtype=torch.int64, device="cuda")
    kept = []  # so that results move too
    for turn in range(CALLS):
        memory.is_aligned = not may_misalign or turn % 4 > 0
        results = call()
        for result in results:
            bits = result.detach().contiguous().view(-1).view(torch.int16)
            total = total * 31 + bits.sum()
        kept.append(results)
        if len(kept) > 16:
            del kept[memory.draw.randrange(len(kept))]
    return total.item()


def main():
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    memory = Memory()
    for dtype in torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64:
        memory.fill(dtype)
        calls = itertools.chain(matrix_calls(memory.tensor), dnn_calls(memory))
        for name, call in calls:
            # Only the plain products are also given misaligned operands.
            print(dtype, name, checksum(memory, call, may_misalign=name in ("mm", "bmm", "mv")))


if __name__ == "__main__":
    main()
