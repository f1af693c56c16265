"""The clients, and what must hold for each beyond printing the same with and without cgshim."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bench.machine import ROOT
from bench.programs import TOOLKIT
from findings import copies_the_view, finds_no_stale_pointer, names_the_lines, names_the_two_views

CLIENTS = Path(__file__).resolve().parent / "clients"
NEARLY_ALL, MOST, SOME = 0.9, 0.5, 0.01


@dataclass
class Outcome:
    """What one run of a client left."""

    error: str | None
    lines: list[str]
    facts: dict[str, int]
    stats: list[dict]  # one for each process that launched kernels
    dump: list[dict]
    errors: str = ""

    def events(self, kind):
        return [event for event in self.dump if event["event"] == kind]


@dataclass
class Case:
    name: str
    about: str
    command: list[str]  # or empty, for a native program of the same name; {build} is filled in
    least_share: float = MOST
    # The mode that must reach that share. `auto` goes by timings, which a shared GPU spoils.
    mode: str = "graph"
    environment: dict[str, str] = field(default_factory=dict)
    check: Callable[[Outcome | None, Outcome], str | None] | None = None  # returns a complaint
    dump: bool = False
    keep_dump: bool = False
    ranks: int = 0  # under torchrun
    compared: bool = True
    faults: bool = False
    # It makes so few launches of its own that on a busy machine `auto` rightly forwards them all.
    may_be_sparse: bool = False
    # Its batches are tiny, so `auto` tries a few as graphs and rightly forwards the rest.
    has_tiny_batches: bool = False
    seconds: int = 100


def script(name):
    return [sys.executable, str(CLIENTS / name)]


def pytorch(name, about, client=None, **settings):
    return Case(name, about, [*script("pytorch.py"), client or name], **settings)


def torchrun(name, about, ranks):
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*launcher, *loopback, str(CLIENTS / "pytorch.py"), name]
    interfaces = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    return Case(name, about, command, SOME, environment=interfaces, ranks=ranks)


def allocator(name, setting):
    environment = {"PYTORCH_CUDA_ALLOC_CONF": setting}
    about = f"PyTorch with `{setting}`"
    return pytorch(name, about, "empty_cache", environment=environment)


def counts_agree(plain, shimmed):
    counted, seen = shimmed.stats[0]["launches"], plain.facts["kernels"]
    return None if counted == seen else f"counted {counted} launches; the profiler saw {seen}"


def finds_the_step(plain, shimmed):
    found = [event["launches"] for event in shimmed.events("step_found")]
    true = plain.facts["step_kernels"]
    if found != [true]:
        return f"found steps of {found[-5:]}; the step is {true}"
    moved = shimmed.events("static_mismatch")
    return f"{len(moved)} mismatches in a steady program" if moved else None


def names_the_stale_pointer(_, shimmed):
    stale = [int(event["address"], 16) for event in shimmed.events("stale_pointer")]
    if stale != [shimmed.facts["address"]]:
        return f"stale pointers {list(map(hex, stale))}; freed {shimmed.facts['address']:#x}"
    return None if "refused" in shimmed.facts else "the launch was not refused"


def skips_calls(least_share, _, shimmed):
    if shimmed.facts.get("stand_ins"):
        return "it ran on the stand-in libraries"
    calls = shimmed.stats[0]["library_calls"]
    if "did other work" in shimmed.errors:
        return "a check found a difference"
    if calls.get("skipped", 0) < max(1, least_share * sum(calls.values())):
        return f"too few library calls were skipped: {calls}"
    return None


def relocates_calls(least_share, plain, shimmed):
    stats = shimmed.stats[0]
    if stats["relocated_calls"] < least_share * sum(stats["library_calls"].values()):
        return f"only {stats['relocated_calls']} calls were relocated: {stats['library_calls']}"
    return skips_calls(least_share, plain, shimmed)


def backs_off(_, shimmed):
    calls = shimmed.stats[0]["library_calls"]
    is_most = calls.get("no_repeat", 0) >= MOST * sum(calls.values()) > 0
    return None if is_most else f"too few library calls were passed on: {calls}"


def library_case(name, about, command, check, **environment):
    if command[0] != sys.executable:
        environment["LD_LIBRARY_PATH"] = f"{TOOLKIT}/lib64:{os.environ.get('LD_LIBRARY_PATH', '')}"
    return Case(name, about, command, 0, environment=environment, check=check)


def skipping(name, about, command=None, least_skipped=MOST):
    command, check = command or [*script("pytorch.py"), name], partial(skips_calls, least_skipped)
    return library_case(f"skip_{name}", f"Skipped library calls: {about}", command, check)


def relocating(name, about, command=None, least_relocated=0.2):
    command = command or [*script("pytorch.py"), name]
    check, about = partial(relocates_calls, least_relocated), f"Relocated library calls: {about}"
    return library_case(f"relocate_{name}", about, command, check, CGSHIM_RELOCATE="on")


def sound_graphs(name, about, **environment):
    environment["CGSHIM_AUDIT"] = "error"
    settings = {"least_share": 0, "dump": True, "check": finds_no_stale_pointer}
    return pytorch(name, about, "sound_graphs", environment=environment, **settings)


def sound(name, about):
    command = [*script("sound_graphs.py"), name]
    settings = {"dump": True, "check": finds_no_stale_pointer, "seconds": 300}
    return Case(
        f"sound_{name}", about, command, 0, environment={"CGSHIM_AUDIT": "error"}, **settings
    )


def bug(name, about, check=None, **environment):
    command, check = [*script("graph_bugs.py"), name], check or partial(names_the_lines, name)
    settings = {"check": check, "dump": True, "keep_dump": True, "compared": False}
    return Case(f"bug_{name}", about, command, 0, environment=environment, **settings)


HEADLINE = {"mode": "auto", "least_share": NEARLY_ALL}
SKIPS_MOST = partial(skips_calls, MOST)
DUMPED = {"mode": "auto", "dump": True, "keep_dump": True, "check": finds_the_step}
XLA = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": "--xla_gpu_autotune_level=0"}

# The slowest come first.
CASES = [
    pytorch("layoutlm_compiled_dump", "LayoutLM, 4 layers, compiled: dump", seconds=200, **DUMPED),
    pytorch(
        "reduce_overhead",
        "`reduce-overhead` compilation",
        least_share=SOME,
        may_be_sparse=True,
        seconds=200,
    ),
    sound("static_cache", "Audit: `generate` with a static cache"),
    sound("compiled_training", "Audit: `reduce-overhead` training"),
    sound("compiled_inference", "Audit: `reduce-overhead` inference"),
    bug("layoutlm_misaligned", "Two misaligned inputs in LayoutLM", names_the_two_views),
    pytorch("layoutlm_dump", "LayoutLM: dump", **DUMPED),
    pytorch("launch_count", "Launches equal the profiler's", least_share=0, check=counts_agree),
    pytorch("layoutlm", "LayoutLM training", check=SKIPS_MOST, **HEADLINE),
    pytorch("resnet50", "ResNet-50 training", check=SKIPS_MOST, **HEADLINE),
    # Its growing cache keeps moving the other tensors, so its library calls must be relocated.
    pytorch("gpt2_decode", "GPT-2 decoding", check=partial(relocates_calls, 0.2), **HEADLINE),
    pytorch("gpt2_shapes", "GPT-2 with ever new shapes", least_share=SOME, check=backs_off),
    pytorch("generate", "transformers `generate`"),
    skipping("llama_generate", "Llama's `generate`"),
    skipping("library_mix", "a random mix in PyTorch", least_skipped=0.2),
    skipping("mix", "a random mix in C", ["{build}/tests/libraries/mix", "1", "10000"], 0.2),
    relocating("moving_operands", "operands anywhere", script("moving_operands.py"), 0.4),
    relocating("resnet50", "ResNet-50 training"),
    relocating("library_mix", "a random mix in PyTorch"),
    relocating("mix", "a random mix in C", ["{build}/tests/libraries/mix", "2", "10000"]),
    torchrun("ddp_nccl", "`torchrun`, DDP, one rank on NCCL", ranks=1),
    torchrun("ddp_gloo", "`torchrun`, DDP, two ranks on gloo", ranks=2),
    Case("jax", "JAX", script("jax_loop.py"), environment=XLA, has_tiny_batches=True),
    Case("cupy", "CuPy", script("cupy_loop.py")),
    Case("triton", "Triton", script("triton_loop.py")),
    Case(
        "train",
        "`examples/train.py`",
        [sys.executable, str(ROOT / "examples/train.py")],
        **HEADLINE,
    ),
    pytorch("mlp", "MLP training", check=SKIPS_MOST, **HEADLINE),
    pytorch("dropout", "Dropout"),
    pytorch("lr_schedule", "A learning-rate schedule"),
    pytorch("activation_checkpointing", "Activation checkpointing"),
    pytorch("save_and_load", "Saving and loading checkpoints"),
    pytorch("changing_shapes", "Changing shapes"),
    pytorch("data_loader", "DataLoader workers with pinned memory"),
    pytorch("empty_cache", "`empty_cache`"),
    allocator("expandable_segments", "expandable_segments:True"),
    allocator("malloc_async", "backend:cudaMallocAsync"),
    pytorch(
        "own_graph",
        "The program's own graph",
        least_share=SOME,
        dump=True,
        check=finds_no_stale_pointer,
    ),
    sound_graphs("sound_graphs", "Correct graphs under `CGSHIM_AUDIT=error`"),
    sound_graphs(
        "sound_graphs_expandable",
        "The same with `expandable_segments:True`",
        PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True",
    ),
    pytorch(
        "stale_pointer",
        "A graph whose input was freed",
        least_share=0,
        environment={"CGSHIM_AUDIT": "error"},
        check=names_the_stale_pointer,
        dump=True,
        keep_dump=True,
        compared=False,  # without the audit it reads freed memory
    ),
    sound("whole_step", "Audit: LayoutLM's whole step, captured"),
    sound("graphed_callables", "Audit: `make_graphed_callables`"),
    sound("shared_pool", "Audit: graphs that share a pool"),
    bug("rebound_input", "A graph's input is rebound"),
    bug("replaced_weight", "A weight is replaced"),
    bug("freed_mask", "A mask is freed"),
    bug("resized_workspace", "A workspace is resized"),
    bug("state_rebound_in_capture", "A state is rebound during the capture"),
    bug("copy_source", "A copy's source is freed"),
    bug("one_of_a_list", "One tensor of a `foreach` list is replaced"),
    bug("dropped_gradient", "A captured gradient is dropped"),
    bug("cupy_input", "A CuPy graph's input is rebound"),
    bug("host_temporary", "A graph uploads a temporary"),
    bug("misaligned_view", "A misaligned view, copied", copies_the_view, CGSHIM_REALIGN="copy"),
    pytorch("cufft", "cuFFT"),
    pytorch("profiler", "`torch.profiler`", least_share=SOME),
    pytorch("event_timing", "Timing with events", least_share=SOME),
    pytorch("device_assert", "A device-side assertion", least_share=SOME, faults=True),
    Case("jacobi_static", "CUDA C, static runtime", [], seconds=15, **HEADLINE),
    Case("jacobi_shared", "CUDA C, shared runtime", [], seconds=15, **HEADLINE),
    Case("runtime", "Launch errors, constants, `printf`, device reset", [], seconds=15),
    Case("carveouts", "A carveout that changes before each launch", [], NEARLY_ALL, seconds=15),
    Case("cache_configs", "Carveouts and cache configurations in turn", [], SOME, seconds=30),
]
