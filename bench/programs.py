"""Compiles the native programs of the benchmark and the GPU tests, or finds them compiled.

A program's file name holds a hash of its sources and flags, so a stale one is never used.
`python3 -m bench.programs [BUILD]` compiles them all ahead of time.
"""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.machine import ROOT

NVCC = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
TOOLKIT = Path(NVCC).resolve().parent.parent
# Machine code for Hopper, and PTX for every other GPU.
STATIC = ("-O2", "-std=c++17", "-gencode=arch=compute_90,code=sm_90", "-arch=compute_75", "-ldl")
SHARED = (*STATIC, "-cudart=shared")
HEADERS = (
    "examples/common.cuh",
    "examples/jacobi.cuh",
    "bench/awkward_jobs.cuh",
    "bench/blas_jobs.cuh",
    "bench/native_jobs.cuh",
    "bench/stream_jobs.cuh",
    "bench/threaded_jobs.cuh",
    "tests/gpu/clients/neighbours.cuh",
)
PROGRAMS = {
    "worker_static": ("bench/native_worker.cu", STATIC),
    "worker_shared": ("bench/native_worker.cu", SHARED),
    "worker_blas": ("bench/native_worker.cu", (*STATIC, "-DWITH_BLAS", "-lcublas")),
    "jacobi_static": ("examples/jacobi.cu", STATIC),
    "jacobi_shared": ("examples/jacobi.cu", SHARED),
    "runtime": ("tests/gpu/clients/runtime.cu", SHARED),
    "carveouts": ("tests/gpu/clients/carveouts.cu", SHARED),
    "cache_configs": ("tests/gpu/clients/cache_configs.cu", SHARED),
    "sampler": ("bench/sampler.c", ("-shared", "-fPIC")),
    "scale": ("bench/scale.c", ("-ldl",)),
}


def compiler(source: str) -> list[str]:
    if source.endswith(".c"):
        return ["cc", "-O2", "-D_GNU_SOURCE", f"-I{TOOLKIT / 'include'}"]
    return [NVCC, f"-Xlinker=-rpath={TOOLKIT / 'lib64'}"]


def program(name: str, build: Path) -> Path:
    """Where the program is. If it does not compile, the compiler says why and no file is there."""
    source, flags = PROGRAMS[name]
    recipe = b"".join((ROOT / path).read_bytes() for path in (source, *HEADERS))
    version = hashlib.sha256(recipe + " ".join(flags).encode()).hexdigest()[:8]
    path = build / "programs" / f"{name}-{version}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        command = [*compiler(source), "-I.", source, *flags, "-o", str(path)]
        try:
            subprocess.run(command, cwd=ROOT, timeout=120, check=True)
        except (OSError, subprocess.SubprocessError) as error:
            print(f"cannot compile {source}: {error}", file=sys.stderr)
    return path


def programs(names: Iterable[str], build: Path) -> dict[str, Path]:
    with ThreadPoolExecutor() as pool:
        pending = {name: pool.submit(program, name, build) for name in set(names)}
    return {name: future.result() for name, future in pending.items()}


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "build"
    sys.exit(not all(path.exists() for path in programs(PROGRAMS, folder).values()))
