"""Ways to run the command under test."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = Path(__file__).with_name("samples")
LAUNCH = (sys.executable, "-S", Path(__file__).with_name("launch_kernels.py"))
PATIENCE = 600

# Or else, where bytecode may not be written, half of each command's time would go to compiling it.
_BYTECODE = tempfile.TemporaryDirectory(prefix="cgshim-bytecode-")
_BYTECODE_SETTINGS = {"PYTHONPYCACHEPREFIX": _BYTECODE.name, "PYTHONDONTWRITEBYTECODE": ""}


def clean_environment(**extra):
    unwanted = ("CGSHIM_", "LD_PRELOAD", "PYTHONPATH", "CUDA_LAUNCH_BLOCKING", "RANK")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    # No test here uses a real GPU, and wide lines keep messages in one piece.
    return {**kept, "CUDA_VISIBLE_DEVICES": "", "COLUMNS": "120", **extra}


def execute(*words, env=None, status=0, **options):
    options.setdefault("text", True)
    done = subprocess.run(
        list(map(str, words)),
        env=clean_environment(**(env or {})),
        capture_output=True,
        timeout=PATIENCE,
        check=False,
        **options,
    )
    assert done.returncode == status, f"{done.stdout}\n{done.stderr}"
    return done


class Command:
    """`cgshim` as it runs from a checkout. Calling it asserts the exit status."""

    def __init__(self, root):
        self.words = [sys.executable, "-m", "cgshim"]
        self.env = {"PYTHONPATH": str(root / "cli"), **_BYTECODE_SETTINGS}
        self.library = root / "build/libcgshim.so"
        self.example = root / "build/examples/demo"
        self.driver = root / "build/tests/sim/libcuda.so.1"
        self.simulated = {"LD_LIBRARY_PATH": str(self.driver.parent)}

    def __call__(self, *words, env=None, **options):
        return execute(*self.words, *words, env={**self.env, **(env or {})}, **options)

    def start(self, *words, **options):
        env = clean_environment(**self.env)
        return subprocess.Popen([*self.words, *map(str, words)], env=env, text=True, **options)


def python(source):
    return [sys.executable, "-c", source]


def flat(text):
    """Undoes line wrapping."""
    return " ".join(text.split())
