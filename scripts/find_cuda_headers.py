#!/usr/bin/env python3
"""Print the directory that holds CUDA's headers, or say where they were looked for.

Usage: find_cuda_headers.py [DIRECTORY]. A directory given is the only one tried.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

OLDEST_VERSION = 13000
PACKAGE_DIRECTORY = "nvidia/cu13/include"
ROOT = Path(__file__).resolve().parent.parent


def candidates() -> Iterator[Path]:
    """Toolkits first, then NVIDIA's Python package as scripts/build or pip installs it."""
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if os.environ.get(variable):
            yield Path(os.environ[variable], "include")
    if nvcc := shutil.which("nvcc"):
        yield Path(nvcc).resolve().parent.parent / "include"
    yield Path("/usr/local/cuda/include")
    yield ROOT / ".deps/cuda" / PACKAGE_DIRECTORY
    for entry in sys.path:
        if Path(entry, PACKAGE_DIRECTORY).is_dir():
            yield Path(entry, PACKAGE_DIRECTORY)


def objection_to(directory: Path) -> str | None:
    try:
        header = (directory / "cuda.h").read_text(errors="replace")
    except OSError:
        return "no cuda.h"
    match = re.search(r"^#define\s+CUDA_VERSION\s+(\d+)", header, re.MULTILINE)
    if not match:
        return "cuda.h states no version"
    version = int(match[1])
    return f"CUDA {version // 1000}.{version % 1000 // 10}" if version < OLDEST_VERSION else None


def main() -> None:
    given = [Path(argument) for argument in sys.argv[1:] if argument]
    tried = ""
    for directory in dict.fromkeys(given or candidates()):
        objection = objection_to(directory)
        if not objection:
            print(directory.absolute())
            return
        tried += f"  {directory}: {objection}\n"
    sys.exit(
        f"cgshim needs the headers of CUDA 13.0 or later to build. Tried:\n{tried}"
        "Run scripts/build, which fetches them; or set CUDA_HOME to a toolkit; "
        "or give Meson -Dwith_cuda=DIRECTORY."
    )


if __name__ == "__main__":
    main()
