"""Correct programs with graphs, where the audit must be silent: `sound_graphs.py NAME`."""

import sys
from functools import partial

import torch
from torch import nn

from bench.catalog import Style
from bench.torch_jobs import LayoutLm, Mlp, digest
from bench.torch_worker import Runner, compile_untuned

WIDTH = 256
STEPS = 12


def batch(rows=64):
    return torch.randn(rows, WIDTH, device="cuda")


def block():
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.LayerNorm(WIDTH)).cuda()


def train(build, style):
    runner = Runner(build, style, "cuda")
    runner.run(STEPS)
    print(digest(runner.job.state()))


@torch.no_grad()
def compiled_inference():
    """An eager operator reads each output, and a second shape makes the pool branch."""
    model = compile_untuned(block(), cuda_graphs=True)
    for step in range(2 * STEPS):
        torch.compiler.cudagraph_mark_step_begin()
        print(digest([model(batch(64 if step % 3 else 32)).cumsum(1)]))


def graphed_callables():
    blocks = block(), block()
    optimizer = torch.optim.SGD([p for each in blocks for p in each.parameters()], lr=0.01)
    samples = (batch(),), (batch().requires_grad_(),)
    first, second = torch.cuda.make_graphed_callables(blocks, samples)
    for _ in range(STEPS):
        optimizer.zero_grad()
        second(first(batch())).square().mean().backward()
        optimizer.step()
    print(digest(p for each in blocks for p in each.parameters()))


@torch.no_grad()
def shared_pool():
    model, x = block(), batch()
    first, second = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    y = model(x)
    with torch.cuda.graph(first):
        between = model(x)
    with torch.cuda.graph(second, pool=first.pool()):
        y = model(between)
    del between
    for _ in range(STEPS):
        x.copy_(batch())
        first.replay()
        second.replay()
        print(digest([y]))


def static_cache():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": 4}
    model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=2, **sizes)).cuda().eval()
    settings = {"cache_implementation": "static", "min_new_tokens": 16, "max_new_tokens": 16}
    for _ in range(3):
        prompt = torch.randint(1000, (1, 8), device="cuda")
        print(model.generate(prompt, attention_mask=torch.ones_like(prompt), **settings).tolist())


compiled_training = partial(train, Mlp, Style.REDUCE_OVERHEAD)
whole_step = partial(train, partial(LayoutLm, layers=2), Style.GRAPH)

if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]]()
