"""What the machine has, and the environment that programs are measured in."""

import argparse
import contextlib
import ctypes
import importlib.metadata
import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NO_GPU = 77  # the exit status of a test that was skipped
TIMED_CORES = 3  # the program's thread, autograd's and the submitter
THREADED_CORES = 8  # four launching threads, and a worker for each


@dataclass(frozen=True)
class Cores:
    timed: list[int]  # one hardware thread of each physical core; its siblings stay idle
    threaded: list[int]  # the same for threaded jobs, which also take background cores
    background: list[int]
    every: list[int]

    @staticmethod
    def find() -> "Cores":
        every = sorted(os.sched_getaffinity(0))
        physical: dict[str, list[int]] = {}
        for cpu in every:
            siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
            key = siblings.read_text() if siblings.exists() else str(cpu)
            physical.setdefault(key, []).append(cpu)
        cores = list(physical.values())
        others = [cpu for core in cores[:-TIMED_CORES] for cpu in core]
        timed = [core[0] for core in cores[-TIMED_CORES:]]
        threaded = [core[0] for core in cores[-THREADED_CORES:]]
        return Cores(timed, threaded, others if len(others) > 1 else every, every)


def query_gpu(kind: str, fields: str) -> list[list[str]]:
    """Rows from nvidia-smi: none where there is no GPU."""
    command = ["nvidia-smi", f"--query-{kind}={fields}", "--format=csv,noheader,nounits"]
    try:
        output = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.split(", ") for line in output.stdout.splitlines()]


def device_mb_by_process() -> dict[int, int]:
    rows = query_gpu("compute-apps", "pid,used_memory")
    return {int(row[0]): int(row[1]) for row in rows if all(map(str.isdigit, row))}


def describe() -> dict[str, str]:
    """The GPU, the processor and the packages. There is no `gpu` key without a GPU."""
    found: dict[str, str] = {}
    for row in query_gpu("gpu", "name,driver_version,memory.total")[:1]:
        found.update(zip(("gpu", "driver", "device_mb"), row, strict=True))
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            found["cpu"] = line.partition(": ")[2]
    for package in ("torch", "transformers"):
        if importlib.util.find_spec(package):
            found[package] = importlib.metadata.version(package)
    return found


def stay_attached() -> None:
    """A driver with no client may shut the GPU down, and then takes seconds to bring it up."""
    with contextlib.suppress(OSError):
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
        if nvml.nvmlInit_v2() == 0:
            nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(ctypes.c_void_p()))


def describe_gpu() -> dict[str, str]:
    """As `describe`, but without a GPU the program ends here."""
    stay_attached()
    host = describe()
    if "gpu" not in host:
        print("Skipped: this needs an NVIDIA GPU, and nvidia-smi shows none.", file=sys.stderr)
        sys.exit(NO_GPU)
    return host


def setting(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def parse_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the options that all of the runners share."""
    add = parser.add_argument
    add(
        "--set",
        type=setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a variable for every run under cgshim",
    )
    add("--build", type=Path, default=ROOT / "build", help="where libcgshim.so is (build)")
    add("--out", type=Path, help="the folder for results (BUILD/results)")
    options = parser.parse_args()
    options.build = options.build.resolve()
    options.out = options.out or options.build / "results"
    return options


def bytecode_cache() -> dict[str, str]:
    """Without a place for bytecode, each process would compile all of PyTorch's source again."""
    torch = importlib.util.find_spec("torch")
    if not torch or not torch.cached or Path(torch.cached).exists():
        return {}
    name = f"cgshim-bytecode-{os.getuid()}-{sys.implementation.cache_tag}"
    folder = Path(tempfile.gettempdir(), name)
    return {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}


def environment(preloads: Sequence[Path], settings: Mapping[str, str]) -> dict[str, str]:
    """The caller's environment, less its own knobs and preloads, with sources of noise fixed."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("CGSHIM_") and name not in ("LD_PRELOAD", "CUBLAS_WORKSPACE_CONFIG")
    }
    fixed = {
        "PYTHONHASHSEED": "0",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        "LD_PRELOAD": ":".join(map(str, preloads)),
    }
    return {**inherited, **bytecode_cache(), **fixed, **settings}
