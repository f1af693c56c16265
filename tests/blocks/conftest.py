"""Runs programs.py under the library. scripts/test-blocks fetches what this needs."""

import functools
import inspect
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build"
DEPS = ROOT / ".deps/blocks"
RUNTIMES = {"2.4": "12", "2.11": "13", "2.16": "13"}


def execute(*words: object, **options: Any) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        list(map(str, words)), capture_output=True, text=True, timeout=300, check=False, **options
    )


@dataclass
class Run:
    program: str
    done: "subprocess.CompletedProcess[str]"
    dump: Path

    def events(self, name: str) -> list[dict[str, Any]]:
        records = map(json.loads, self.dump.read_text().splitlines())
        return [record for record in records if record["event"] == name]

    def marked(self, word: str) -> int:
        """The line of this program that ends in `# word`."""
        lines = (HERE / "programs.py").read_text().splitlines()
        start = next(n for n, line in enumerate(lines) if line.startswith(f"def {self.program}("))
        body = inspect.getblock([line + "\n" for line in lines[start:]])
        (offset,) = (n for n, line in enumerate(body) if line.endswith(f"# {word}\n"))
        return start + offset + 1

    def report(self, *options: object) -> str:
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "cli"), "COLUMNS": "200"}
        done = execute(
            sys.executable, "-m", "cgshim", "report", self.dump, *options, env=environment
        )
        assert done.returncode == 0, done.stderr
        return done.stdout


class Runner:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.packages = folder / "site-packages"
        self.packages.mkdir()
        self.runs = 0
        self.torch_pool = functools.cache(self._build_torch_pool)
        for name in ("framework.py", "cupy_on_simulator.py"):
            shutil.copy(HERE / name, self.packages)
        shutil.copy(HERE / "programs.py", folder)
        for major in set(RUNTIMES.values()):
            runtime = BUILD / f"tests/blocks/libcudart{major}.so"
            (folder / f"libcudart.so.{major}").symlink_to(runtime)

    def _build_torch_pool(self, release: str) -> Path:
        torch, library = DEPS / f"torch{release}/torch", self.folder / f"pool{release}.so"
        cuda = execute(sys.executable, ROOT / "scripts/find_cuda_headers.py").stdout.strip()
        done = execute(
            *("g++", "-std=c++20", "-shared", "-fPIC", HERE / "torch_pool.cc", "-o", library),
            f"-D_GLIBCXX_USE_CXX11_ABI={int(release != '2.4')}",
            *("-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", f"-I{torch}/include", f"-I{cuda}"),
            *(f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-lc10_cuda", "-lc10"),
        )
        assert done.returncode == 0, done.stderr
        return library

    def __call__(
        self, program: str, python: str = "3.12", torch: str = "2.16", status: int = 0, **extra: str
    ) -> Run:
        """There is a dump unless CGSHIM_DUMP is given as empty, and likewise for LD_PRELOAD."""
        self.runs += 1
        dump = self.folder / f"{self.runs}.jsonl"
        environment = {
            "LD_PRELOAD": str(BUILD / "libcgshim.so"),
            "LD_LIBRARY_PATH": f"{BUILD}/tests/sim:{self.folder}",
            "PYTHONPATH": f"{self.packages}:{DEPS}/cupy",
            "KERNELS": str(BUILD / "tests/programs/kernels.fatbin"),
            "TORCH_POOL": str(self.torch_pool(torch)),
            "TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC": "0",  # or 2.16 asks NVML, which is not simulated
            "CGSHIM_DUMP": str(dump),
            **extra,
        }
        interpreter = DEPS / f"python{python}/bin/python" if python else sys.executable
        if "LIBPYTHON" in extra:
            interpreter = BUILD / "tests/blocks/embedder"
        environment = {name: value for name, value in environment.items() if value}
        done = execute(interpreter, self.folder / "programs.py", program, env=environment)
        assert done.returncode == status, done.stderr
        return Run(program, done, dump)


@pytest.fixture(scope="session")
def run(tmp_path_factory: pytest.TempPathFactory) -> Runner:
    return Runner(tmp_path_factory.mktemp("blocks"))
