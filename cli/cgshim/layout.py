"""Where cgshim's own files are: in a wheel, under a `meson install` prefix, or in a checkout."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cgshim.errors import UserError

PACKAGE = Path(__file__).resolve().parent
LIBRARY_NAME = "libcgshim.so"


@dataclass(frozen=True)
class Layout:
    version: str
    tables: Path
    library: Path
    header: Path
    demo: Path
    simulated_driver: Path
    remedy: str

    def require(self, path: Path) -> Path:
        if not path.is_file():
            raise UserError(f"{path} is missing. {self.remedy}")
        return path


@cache
def layout() -> Layout:
    record = PACKAGE / "installed.json"
    if record.exists():
        return _installed(**json.loads(record.read_text(encoding="utf-8")))
    return _checkout(PACKAGE.parent.parent)


def _installed(version: str, python_dir: str, library_dir: str) -> Layout:
    libraries = PACKAGE.parent / ".cgshim.mesonpy.libs"
    if not libraries.is_dir():
        # Relative to the package, so that a staged or moved prefix works.
        libraries = (PACKAGE.parent / os.path.relpath(library_dir, python_dir)).resolve()
    return Layout(
        version=version,
        tables=PACKAGE,
        library=libraries / LIBRARY_NAME,
        header=PACKAGE / "include/cgshim.h",
        demo=libraries / "cgshim/demo",
        simulated_driver=libraries / "cgshim/sim/libcuda.so.1",
        remedy="Install cgshim again.",
    )


def _checkout(root: Path) -> Layout:
    version = re.search(r"\bversion: '(.+?)'", (root / "meson.build").read_text(encoding="utf-8"))
    return Layout(
        version=version[1] if version else "unknown",
        tables=root / "shim/report",
        library=root / "build" / LIBRARY_NAME,
        header=root / "include/cgshim.h",
        demo=root / "build/examples/demo",
        simulated_driver=root / "build/tests/sim/libcuda.so.1",
        remedy="Run scripts/build.",
    )
