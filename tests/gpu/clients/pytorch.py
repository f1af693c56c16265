"""PyTorch programs, one to a function: `pytorch.py NAME [DEVICE]`.

What a program prints must be the same with and without the library, apart from its facts: lines
of the form `# NAME VALUE`, which the checks read.
"""

import contextlib
import io
import json
import os
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint_sequential
from torch.utils.data import DataLoader, TensorDataset

from bench.catalog import Style
from bench.torch_jobs import BUILDERS, LayoutLm, digest
from bench.torch_worker import Runner, compile_untuned
from examples.train import BATCH, WIDTH, make_model

DEVICE = sys.argv[2] if sys.argv[2:] else "cuda"
UNDER_LIBRARY = "libcgshim" in os.environ.get("LD_PRELOAD", "")
STEPS = 60
SYNC_EVERY = 4
CLIENTS = {}


def client(function):
    CLIENTS[function.__name__] = function
    return function


@contextlib.contextmanager
def counting_kernels(label):
    """Print how many kernels the profiler saw."""
    activity = getattr(torch.profiler.ProfilerActivity, DEVICE.upper())
    with torch.profiler.profile(activities=[activity]) as profile:
        yield
    with tempfile.TemporaryDirectory() as folder:
        profile.export_chrome_trace(f"{folder}/trace.json")
        with open(f"{folder}/trace.json") as trace:
            events = json.load(trace)["traceEvents"]
    print(label, sum(event.get("cat") == "kernel" for event in events))


def run_job(build, style=Style.PLAIN, steps=STEPS):
    runner = Runner(build, style, DEVICE)
    for _ in range(steps // SYNC_EVERY):
        runner.run(SYNC_EVERY)
    print(digest(runner.job.state()))
    return runner


CLIENTS.update({name: partial(run_job, build) for name, build in BUILDERS.items()})
# These have few launches in a step, and the later half of a run must be past the warm-up.
CLIENTS.update({name: partial(CLIENTS[name], steps=160) for name in ("mlp", "gpt2_decode")})
CLIENTS["gpt2_shapes"] = partial(CLIENTS["gpt2_shapes"], steps=800)


@client
def launch_count():
    with contextlib.nullcontext() if UNDER_LIBRARY else counting_kernels("# kernels"):
        for build in BUILDERS["resnet50"], partial(LayoutLm, layers=2):
            run_job(build, steps=12)


def run_and_count_step(build, style):
    runner = run_job(build, style, steps=24)
    if not UNDER_LIBRARY:
        with counting_kernels("# step_kernels"):
            runner.run(1)


@client
def layoutlm_dump():
    run_and_count_step(LayoutLm, Style.PLAIN)


@client
def layoutlm_compiled_dump():
    """Four layers, to keep the compilation short."""
    torch.use_deterministic_algorithms(True)
    run_and_count_step(partial(LayoutLm, layers=4), Style.COMPILED)


class Trainer:
    def __init__(self, model=None):
        self.model = self.forward = (model or make_model()).to(DEVICE)
        self.optimizer = torch.optim.AdamW(self.model.parameters())

    def step(self, inputs):
        self.optimizer.zero_grad()
        with torch.autocast(DEVICE, dtype=torch.bfloat16):
            loss = nn.functional.mse_loss(self.forward(inputs), inputs.abs())
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def steps(self, batches=None):
        """Yields after each step, so that a client can do its own thing between them."""
        batches = batches or (torch.randn(BATCH, WIDTH, device=DEVICE) for _ in range(STEPS))
        for number, inputs in enumerate(batches):
            loss = self.step(inputs)
            if number % SYNC_EVERY == 0:
                print(loss.item())
            yield number
        print(digest(self.model.parameters()))

    def train(self, batches=None):
        for _ in self.steps(batches):
            pass


@client
def dropout():
    Trainer(nn.Sequential(nn.Dropout(0.1), make_model(), nn.Dropout(0.2))).train()


@client
def lr_schedule():
    trainer = Trainer()
    schedule = torch.optim.lr_scheduler.OneCycleLR(trainer.optimizer, 3e-3, total_steps=STEPS + 1)
    for _ in trainer.steps():
        schedule.step()


@client
def activation_checkpointing():
    trainer = Trainer()
    trainer.forward = partial(checkpoint_sequential, trainer.model, 4, use_reentrant=False)
    trainer.train()


@client
def save_and_load():
    trainer, saved = Trainer(), io.BytesIO()
    for step in trainer.steps():
        if step % 20 == 10:
            saved = io.BytesIO()
            torch.save((trainer.model.state_dict(), trainer.optimizer.state_dict()), saved)
        elif step % 20 == 15:
            model, optimizer = torch.load(io.BytesIO(saved.getvalue()))
            trainer.model.load_state_dict(model)
            trainer.optimizer.load_state_dict(optimizer)


@client
def changing_shapes():
    sizes = (8 + step * 37 % 120 for step in range(3 * STEPS))
    Trainer().train(torch.randn(size, WIDTH, device=DEVICE) for size in sizes)


@client
def data_loader():
    """The second epoch forks its workers from a process that is holding launches."""
    data = TensorDataset(torch.randn(BATCH * STEPS // 2, WIDTH))
    loader = DataLoader(data, BATCH, shuffle=True, num_workers=2, pin_memory=DEVICE == "cuda")
    Trainer().train(rows.to(DEVICE, non_blocking=True) for _ in range(2) for (rows,) in loader)


@client
def empty_cache():
    trainer = Trainer()
    for step in trainer.steps():
        if step % 7 == 0:
            trainer.optimizer.zero_grad()
            torch.ones(1 << 24, device=DEVICE)
            torch.cuda.empty_cache()


@client
def own_graph():
    """Steps take turns with a sound graph, and memory that it does not use comes and goes."""
    trainer, captured = Trainer(), Runner(BUILDERS["mlp"], Style.GRAPH, DEVICE)
    for step in trainer.steps():
        if step >= STEPS // 4:
            captured.launch()
        if step % 10 == 0:
            torch.ones(1 << 24, device=DEVICE)
            torch.cuda.empty_cache()
    print(digest(captured.job.state()))


def release_memory(size):
    """Give the driver back a range of addresses, which the host may then be given."""
    torch.empty(size, dtype=torch.uint8, device=DEVICE)
    torch.cuda.empty_cache()


def capture_product(left, right, pool):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        torch.mm(left, right)  # cuBLAS cannot set itself up under capture
    with torch.cuda.graph(graph, pool=pool, stream=stream):
        product = torch.mm(left, right).relu()
    return graph, product


@client
def sound_graphs():
    """With a long inner dimension cuBLAS splits K, and passes addresses on the caller's stack."""
    left, right = torch.randn(32, 1 << 14, device=DEVICE), torch.randn(1 << 14, 32, device=DEVICE)
    layer, inputs = nn.Linear(WIDTH, WIDTH).to(DEVICE), torch.randn(BATCH, WIDTH, device=DEVICE)
    pool, captured = torch.cuda.graph_pool_handle(), []
    torch.cuda.synchronize()
    with contextlib.ExitStack() as threads:  # they all stay, so that each has a new stack
        for _ in range(4):
            release_memory(2 << 30)
            thread = threads.enter_context(ThreadPoolExecutor(1))
            captured.append(thread.submit(capture_product, left, right, pool).result())
    graphed = torch.cuda.make_graphed_callables(layer, (inputs,))
    for _ in range(4):
        left.mul_(0.5)
        for graph, product in captured:
            graph.replay()
            print(digest([product]))
        graphed(inputs).square().sum().backward()
        release_memory(1 << 26)
    print(digest([parameter.grad for parameter in layer.parameters()]))


@client
def stale_pointer():
    weights = torch.ones(1 << 24, device=DEVICE)  # large enough for an allocation of its own
    doubled = weights * 2
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.mul(weights, 2, out=doubled)
    graph.replay()
    torch.cuda.synchronize()
    print("# address", weights.data_ptr())
    del weights
    torch.cuda.empty_cache()
    try:
        graph.replay()
    except RuntimeError:
        print("# refused 1")


@client
def reduce_overhead():
    trainer = Trainer()
    trainer.forward = compile_untuned(trainer.model, cuda_graphs=True)
    for _ in trainer.steps():
        torch.compiler.cudagraph_mark_step_begin()


@client
def generate():
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(n_layer=4)).to(DEVICE).eval()
    prompt = torch.randint(1000, (2, 8), device=DEVICE)
    length = {"min_new_tokens": 32, "max_new_tokens": 32}
    for sample in False, True:
        mask = torch.ones_like(prompt)
        tokens = model.generate(prompt, attention_mask=mask, do_sample=sample, **length)
        print(tokens.tolist())


def call_libraries(state, choice):
    """Convolution, batch normalisation, attention and matmuls, forward and backward."""
    dtype = torch.bfloat16 if choice["is_narrow"] else torch.float32
    layout = torch.channels_last if choice["is_channels_last"] else torch.contiguous_format
    has_tf32 = bool(choice["has_tf32"])
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = has_tf32
    images = state["images"][choice["input"]][: 2 + 2 * choice["batch"]].to(dtype)
    images = images.contiguous(memory_format=layout).detach().requires_grad_()
    features = nn.functional.conv2d(
        images, state["filters"].to(dtype), stride=1 + choice["stride"], padding=1
    )
    settings = {"momentum": 0.1 + 0.1 * choice["momentum"], "eps": 1e-5 + 0.1 * choice["epsilon"]}
    features = nn.functional.batch_norm(
        features, *state["norm"], training=bool(choice["is_training"]), **settings
    )
    heads = features.contiguous().view(len(images), 2, -1, 64).bfloat16()
    backends = [SDPBackend.CUDNN_ATTENTION if DEVICE == "cuda" else SDPBackend.MATH]
    with sdpa_kernel(backends):
        mixed = nn.functional.scaled_dot_product_attention(
            *[heads.detach()] * 3, is_causal=bool(choice["is_causal"]), scale=0.1 + choice["scale"]
        )
    rows = (heads + mixed).reshape(-1, 64).to(dtype)
    weight = state["weight"].to(dtype)
    rows = nn.functional.linear(rows, weight, weight[choice["bias"]])
    rows = torch.addmm(rows, rows, weight, alpha=1 + choice["alpha"], beta=1 + choice["beta"])
    rows.float().square().mean().backward()
    return rows, images.grad, *state["norm"]


@client
def library_mix():
    """Each round changes one thing, and then repeats the calls until they are skipped."""
    torch.backends.cudnn.deterministic = True
    state = {
        "images": torch.randn(2, 4, 16, 16, 16, device=DEVICE),
        "filters": torch.randn(32, 16, 3, 3, device=DEVICE) / 12,
        "norm": [torch.rand(32, device=DEVICE) + 0.5 for _ in range(4)],
        "weight": torch.randn(64, 64, device=DEVICE) / 8,
    }
    names = "is_narrow is_channels_last has_tf32 input batch stride momentum epsilon is_training"
    choice = dict.fromkeys(f"{names} is_causal scale bias alpha beta".split(), 0)
    draw = random.Random(0)
    for _ in range(2 * STEPS):
        name = draw.choice(list(choice))
        choice[name] = 1 - choice[name]
        print(name, *(digest(call_libraries(state, choice)) for _ in range(12)))


@client
def cufft():
    field = torch.randn(128, 96, device=DEVICE)
    for step in range(10 * STEPS):
        field = torch.sin(field + torch.fft.irfft2(0.5j * torch.fft.rfft2(field)))
        if step % 20 == 0:
            print(field[0, 0].item())
    print(digest([field]))


@client
def profiler():
    """The profiler starts once graphs exist, and must still see every kernel."""
    runner = run_job(BUILDERS["mlp"])
    with counting_kernels("kernels"):
        runner.run(8)
    runner.run(8)
    print(digest(runner.job.state()))


@client
def event_timing():
    """Held kernels must fall between the events that the program put around them."""
    kernels, cycles, fastest_khz = 8, 100_000, 3e6
    times = []
    for _ in range(STEPS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(kernels):
            torch.cuda._sleep(cycles)
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    assert min(times) >= kernels * cycles / fastest_khz, times
    print("# shortest_us", round(1e3 * min(times)))
    print(len(times), "regions took at least as long as their kernels")


@client
def device_assert():
    table = torch.rand(STEPS, device=DEVICE)
    index = torch.zeros(4, dtype=torch.long, device=DEVICE)
    try:
        for step in range(2 * STEPS):
            if step == 8:
                time.sleep(1)  # the rest is over before cgshim could read the kernels' code
            print((table[index].sin() * 2 + 1).cos().sum().item())
            index += 1
    except RuntimeError as error:
        if "device-side assert" not in str(error):
            raise
        print("the assertion reached the program")
    else:
        sys.exit("the assertion was lost")


def train_distributed(backend):
    torch.distributed.init_process_group(backend)
    rank = torch.distributed.get_rank()
    torch.manual_seed(rank)
    trainer = Trainer()
    trainer.forward = nn.parallel.DistributedDataParallel(trainer.model)
    with contextlib.redirect_stdout(io.StringIO() if rank else sys.stdout):
        trainer.train()
    torch.distributed.destroy_process_group()


CLIENTS.update({f"ddp_{name}": partial(train_distributed, name) for name in ("nccl", "gloo")})

if __name__ == "__main__":
    torch.manual_seed(0)
    CLIENTS[sys.argv[1]]()
