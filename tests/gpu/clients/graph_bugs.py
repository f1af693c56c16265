"""Ordinary bugs in hand-captured graphs, and in alignment: `graph_bugs.py NAME`.

A comment at the end of a line says what the finding must name that line for.
"""

import sys
from functools import partial

import torch
from torch import nn

from bench.torch_jobs import LayoutLm

WIDTH = 256
STEPS = 40
CHANGE_AT = 30


def random(*shape):
    return torch.randn(*shape, device="cuda")


def warm_layer():
    layer = nn.Linear(WIDTH, WIDTH, device="cuda").requires_grad_(False)
    layer(random(64, WIDTH))
    return layer


def rebound_input():
    layer, graph = warm_layer(), torch.cuda.CUDAGraph()
    x = random(64, WIDTH)  # allocated
    with torch.cuda.graph(graph):
        y = layer(x)  # captured
    for _ in range(5):
        x = random(64, WIDTH)  # freed
        graph.replay()  # replayed
    return y


def replaced_weight():
    layer, graph, x = warm_layer(), torch.cuda.CUDAGraph(), random(64, WIDTH)
    layer.weight.data = random(WIDTH, WIDTH)  # allocated
    with torch.cuda.graph(graph):
        y = layer(x)  # captured
    layer.weight.data = random(WIDTH, WIDTH)  # freed
    graph.replay()  # replayed
    return y


def freed_mask():
    graph, scores = torch.cuda.CUDAGraph(), random(WIDTH, WIDTH)
    mask = random(WIDTH) > 0  # allocated
    with torch.cuda.graph(graph):
        y = scores.masked_fill(mask, 0)  # captured
    del mask  # freed
    graph.replay()  # replayed
    return y


def resized_workspace():
    graph, x = torch.cuda.CUDAGraph(), random(WIDTH)
    workspace = random(WIDTH)  # allocated
    with torch.cuda.graph(graph):
        torch.mul(x, x, out=workspace)  # captured
    workspace.resize_(64 * WIDTH)  # freed
    graph.replay()  # replayed


def state_rebound_in_capture():
    graph = torch.cuda.CUDAGraph()
    state = random(WIDTH)  # allocated
    with torch.cuda.graph(graph):
        following = torch.tanh(state)  # captured
        state = following  # freed
    graph.replay()  # replayed
    return state


def copy_source():
    graph, target = torch.cuda.CUDAGraph(), random(WIDTH)
    source = random(WIDTH)  # allocated
    with torch.cuda.graph(graph):
        target.copy_(source)  # captured
    del source  # freed
    graph.replay()  # replayed


def one_of_a_list():
    graph = torch.cuda.CUDAGraph()
    tensors = [random(WIDTH) for _ in range(8)]  # allocated
    with torch.cuda.graph(graph):
        torch._foreach_mul_(tensors, 0.5)  # captured
    tensors[5] = random(WIDTH)  # freed
    graph.replay()  # replayed


def dropped_gradient():
    """The first backward pass starts autograd's threads, which is no work for a capture."""
    random(WIDTH).requires_grad_().square().sum().backward()
    graph, weight = torch.cuda.CUDAGraph(), random(WIDTH).requires_grad_()
    with torch.cuda.graph(graph):
        weight.square().sum().backward()  # allocated, captured
    graph.replay()
    weight.grad = None  # freed
    graph.replay()  # replayed


def cupy_input():
    import cupy

    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.ones(WIDTH)  # allocated
        y = cupy.sin(x)
        stream.begin_capture()
        cupy.sin(x, out=y)  # captured
        graph = stream.end_capture()
        x = cupy.zeros(WIDTH)  # freed
        graph.launch(stream)  # replayed
        stream.synchronize()


def host_temporary():
    import cupy
    import numpy

    runtime = cupy.cuda.runtime
    with cupy.cuda.Stream(non_blocking=True) as stream:
        target, host = cupy.ones(4 * WIDTH), numpy.arange(4.0 * WIDTH)
        ends = target.data.ptr, host.ctypes.data, host.nbytes
        stream.begin_capture()
        runtime.memcpyAsync(*ends, runtime.memcpyHostToDevice, stream.ptr)  # captured
        del host
        others = [numpy.full(4 * WIDTH, -9.0) for _ in range(8)]
        stream.end_capture().launch(stream)  # replayed
        stream.synchronize()
    return others


class Gelu(nn.Module):
    """Saves its input for the backward pass in the caller's buffer, `shift` elements in."""

    shift = 0

    def __init__(self, allocate):
        super().__init__()
        self.allocate = allocate

    def save(self, tensor):
        room = self.allocate(tensor)[self.shift : self.shift + tensor.numel()]
        return room.view(tensor.shape).copy_(tensor.detach())

    def forward(self, x):
        with torch.autograd.graph.saved_tensors_hooks(self.save, lambda saved: saved):
            return nn.functional.gelu(x)


def layoutlm_misaligned():
    job = LayoutLm()
    layers = job.model.layoutlm.encoder.layer
    first = Gelu(lambda like: like.new_empty(like.numel() + 8))  # first
    second = Gelu(lambda like: like.new_empty(like.numel() + 8))  # second
    layers[3].intermediate.intermediate_act_fn = first
    layers[8].intermediate.intermediate_act_fn = second
    job.place("cuda", lambda model: model, capturable=False)
    for step in range(STEPS):
        Gelu.shift = int(step >= CHANGE_AT)
        job.launch().item()


def misaligned_view():
    """The kernel faults on the view, which lies in a segment of 20 MiB."""
    import cupy

    source = (
        'extern "C" __global__ void move(float4 *x, float4 *y) { y[threadIdx.x] = x[threadIdx.x]; }'
    )
    move = partial(cupy.RawKernel(source, "move"), (1,), (WIDTH,))
    storage, y = random(1 << 19), random(4 * WIDTH)
    for step in range(STEPS):
        x = storage[int(step >= CHANGE_AT) :][: y.numel()]
        move((cupy.uint64(x.data_ptr()), cupy.uint64(y.data_ptr())))
        if not torch.equal(x, y):
            sys.exit(f"wrong at step {step}")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
