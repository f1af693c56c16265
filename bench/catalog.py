"""The jobs and the contenders, as data."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

DECODE_WINDOW = 24
PROMPT_LENGTHS = (9, 23, 14, 31)


class Style(Enum):
    """How a job's own code is written."""

    PLAIN = "plain"
    COMPILED = "compiled"
    GRAPH = "graph"
    REDUCE_OVERHEAD = "reduce_overhead"

    @property
    def compiles(self) -> bool:
        return self in (Style.COMPILED, Style.REDUCE_OVERHEAD)


@dataclass(frozen=True)
class Job:
    name: str
    warm_up: int  # steps
    cudart: str | None = None  # how a job in CUDA C is linked; None for a Python job
    compiles: str | None = None  # the job that this one runs under torch.compile
    unfit: tuple[str, ...] = ()  # contenders that cannot run it, or would say nothing of it
    period: int = 1  # any run of this many steps does the same work
    device_gb: float = 1.5  # what one process takes, at most
    check_bits: bool = True
    jax: bool = False  # or else a Python job uses PyTorch
    allocator: str | None = None  # a setting of PyTorch's allocator
    min_processes: int = 1  # for each contender
    threaded: bool = False  # it launches from several threads at once, and gets more cores

    @property
    def native(self) -> bool:
        return self.cudart is not None

    def torch_command(self, style: Style, device: str) -> list[str]:
        worker = [sys.executable, "-m", "bench.torch_worker"]
        return [*worker, self.compiles or self.name, style.value, f"--device={device}"]


@dataclass(frozen=True)
class Contender:
    name: str
    library: Path | None = None  # preloaded; relative to the build folder unless absolute
    knobs: Mapping[str, str] = field(default_factory=dict)
    rewrite: Style | None = None
    one_core: bool = False
    drops_with: str | None = None  # a function of the library, after which results are garbage

    @property
    def baseline(self) -> str:
        return "plain_1core" if self.one_core else "plain"

    @property
    def is_plain(self) -> bool:
        return self.library is None and self.rewrite is None

    @property
    def is_shim(self) -> bool:
        return self.library is not None and not self.drops_with

    def runs(self, job: Job) -> bool:
        needs_torch = self.rewrite is Style.REDUCE_OVERHEAD
        return self.name not in job.unfit and not (job.native and needs_torch)

    def style(self, job: Job) -> Style:
        return self.rewrite or (Style.COMPILED if job.compiles else Style.PLAIN)


REWRITES = ("graph", "reduce_overhead")
EAGER = ("pointwise", "mlp", "resnet50", "layoutlm", "gpt2_decode")

# In the order they run: late if slow to compile, and last if it needs most of the GPU's memory or
# most of the cores.
JOBS = {
    job.name: job
    for job in (
        Job("jacobi", 20, cudart="static"),
        Job("jacobi_shared", 20, cudart="shared"),
        # Its pace differs by 4% with where on the device its memory lies.
        Job("cg", 20, cudart="static", period=16, min_processes=8),
        Job("sync_1", 4, cudart="static"),
        Job("sync_4", 4, cudart="static"),
        Job("sync_32", 4, cudart="static"),
        Job("events", 4, cudart="static", unfit=REWRITES),
        Job("tensor_events", 4, cudart="static"),
        Job("fork_join", 4, cudart="static"),
        Job("async_alloc", 4, cudart="static"),
        Job("async_sizes", 4, cudart="static", unfit=REWRITES),
        Job("per_thread", 4, cudart="static"),
        Job("never_repeats", 5, cudart="static", unfit=REWRITES),
        Job("overlap", 4, cudart="static", unfit=("no_launch",)),
        Job("pipeline", 3, cudart="static", unfit=(*REWRITES, "no_launch"), period=3),
        Job("polled", 4, cudart="static", unfit=(*REWRITES, "no_launch")),
        Job("attribute_toggled", 4, cudart="static", unfit=REWRITES),
        Job("limit_toggled", 4, cudart="static", unfit=REWRITES),
        Job("large_arguments", 4, cudart="static", unfit=REWRITES),
        Job("blas_loop", 20, cudart="blas"),
        Job("blas_never_repeats", 20, cudart="blas", unfit=REWRITES),
        Job("policy", 4),
        Job("jax", 20, unfit=(*REWRITES, "no_launch"), jax=True),
        Job("gpt2_decode", DECODE_WINDOW + 1, unfit=REWRITES, period=DECODE_WINDOW),
        Job("gpt2_shapes", 300, unfit=REWRITES, device_gb=3),
        Job("llama_generate", 12, unfit=REWRITES, period=len(PROMPT_LENGTHS), device_gb=2.5),
        Job("pointwise", 6),
        Job("mlp", 6),
        Job("mlp_async_alloc", 6, unfit=REWRITES, allocator="backend:cudaMallocAsync"),
        Job("mlp_prefetch", 6, unfit=REWRITES),
        Job("mlp_compiled", 6, compiles="mlp", unfit=REWRITES),
        Job("resnet50", 6, device_gb=3.5),
        Job("resnet50_small", 6, device_gb=2.5),
        Job("resnet50_logged", 6, unfit=(*REWRITES, "no_launch"), device_gb=6),
        Job("layoutlm", 6, device_gb=4),
        # It sums with atomics, and a deterministic run means compiling again: tests/gpu does that.
        Job(
            "layoutlm_compiled",
            6,
            compiles="layoutlm",
            unfit=REWRITES,
            device_gb=4,
            check_bits=False,
        ),
        Job("layoutlm_big", 3, unfit=(*REWRITES, "no_launch"), device_gb=17),
        Job("threads", 20, cudart="static", unfit=REWRITES, threaded=True),
        Job("threads_shared", 20, cudart="static", unfit=REWRITES, threaded=True),
        Job("torch_threads", 6, unfit=REWRITES, threaded=True),
    )
}

LIBRARY = Path("libcgshim.so")
NO_LAUNCH = Path("bench/libcgshim_no_launch.so")
SKIP_SWITCH = Path("bench/libcgshim_skip_switch.so")
NO_SKIPPING = {"CGSHIM_LIBRARY_MB": "0"}
CONTENDERS = {
    contender.name: contender
    for contender in (
        Contender("plain"),
        Contender("default", LIBRARY),
        Contender("thread_off", LIBRARY, {"CGSHIM_THREAD": "off"}),
        Contender("mode_graph", LIBRARY, {"CGSHIM_MODE": "graph"}),
        Contender("direct", LIBRARY, {"CGSHIM_MODE": "direct"}),
        Contender("no_launch", NO_LAUNCH, drops_with="cgshim_bench_drop_launches"),
        Contender("no_skipping", LIBRARY, NO_SKIPPING),
        Contender("no_library", SKIP_SWITCH, drops_with="cgshim_bench_drop_calls"),
        Contender("graph", rewrite=Style.GRAPH),
        Contender("reduce_overhead", rewrite=Style.REDUCE_OVERHEAD),
        Contender("plain_1core", one_core=True),
        Contender("default_1core", LIBRARY, one_core=True),
        Contender("no_skipping_1core", LIBRARY, NO_SKIPPING, one_core=True),
    )
}

NATIVE = tuple(name for name, job in JOBS.items() if job.native)
JOB_GROUPS = {
    "all": tuple(JOBS),
    "native": NATIVE,
    "eager": EAGER,
    "libraries": ("blas_loop", "blas_never_repeats", "llama_generate", *EAGER[1:]),
    "compiled": tuple(name for name, job in JOBS.items() if job.compiles),
    "quick": (*(name for name in NATIVE if name != "jacobi_shared"), "policy", *EAGER),
}
CONTENDER_GROUPS = {"all": tuple(CONTENDERS), "quick": ("plain", "default", "no_launch")}


def parse_contender(text: str) -> Contender:
    """NAME:KNOB=VALUE,... in which `lib=PATH` picks a library and `cores=1` a single core."""
    name, _, listed = text.partition(":")
    pairs = [setting.partition("=") for setting in listed.split(",") if setting]
    if not name.isidentifier() or name in CONTENDERS or not all(value for _, _, value in pairs):
        raise ValueError(text)
    settings = {key.upper().removeprefix("CGSHIM_"): value for key, _, value in pairs}
    library = Path(settings.pop("LIB")).resolve() if "LIB" in settings else LIBRARY
    one_core = settings.pop("CORES", None) == "1"
    knobs = {f"CGSHIM_{key}": value for key, value in settings.items()}
    return Contender(name, library, knobs, one_core=one_core)
