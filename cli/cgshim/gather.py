"""Collects the stats that the processes of one run write."""

from __future__ import annotations

import glob
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from cgshim.errors import UserError
from cgshim.knobs import FILE_FIELD, knobs
from cgshim.preload import with_library
from cgshim.report.model import Process, load
from cgshim.terminal import say

_HEAD_BYTES = 2048


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="cgshim-") as folder:
        yield Path(folder)


def _version(path: str) -> bytes | int:
    """Who wrote it, if it says: another job's file changes too, for as long as that job runs."""
    with open(path, "rb") as file:
        writer = re.match(rb'.*?"job": "[^"]+"', file.read(_HEAD_BYTES))
    return writer[0] if writer else os.stat(path).st_mtime_ns


class Output:
    """The files that a pattern such as `stats-%p.json` comes to name, from now on."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._before = self._versions()

    def _versions(self) -> set[tuple[str, bytes | int]]:
        pieces = re.split(f"({FILE_FIELD.pattern})", self.pattern)
        pieces[0::2] = map(glob.escape, pieces[0::2])
        pieces[1::2] = ["%" if field == "%%" else "*" for field in pieces[1::2]]
        wanted = "".join(pieces)
        # A process that finds the file in use puts its id before the first dot of the name.
        displaced = re.sub(r"(/\.?[^/.]*)([^/]*)$", r"\1.[0-9]*\2", wanted)
        versions = set()
        for path in filter(os.path.isfile, glob.glob(wanted) + glob.glob(displaced)):
            with suppress(OSError):
                versions.add((path, _version(path)))
        return versions

    def written(self) -> list[str]:
        return sorted(path for path, _ in self._versions() - self._before)


class Gathering:
    """The environment for one run under the library, and afterwards what the run wrote."""

    def __init__(self, environment: Mapping[str, str], scratch: Path) -> None:
        self.environment = with_library(environment, scratch)
        own = per_process(Path(tempfile.mkdtemp(dir=scratch)), "json")
        self.stats = self._output("CGSHIM_STATS", own)
        self.dump = self._output("CGSHIM_DUMP", "")

    def _output(self, name: str, fallback: str) -> Output:
        pattern = knobs()[name].value(self.environment)
        if problem := unwritable(pattern):
            say(f"{name}: {problem}; going on without it")
            pattern = ""
        self.environment.pop(name, None)
        if pattern := pattern or fallback:
            # Absolute, because the program may change its folder before it writes.
            folder = "" if os.path.isabs(pattern) else _literal(os.getcwd())
            pattern = self.environment[name] = os.path.join(folder, pattern)
        return Output(pattern)

    def processes(self) -> list[Process]:
        try:
            return load(self.stats.written(), on_refusal=lambda _, error: say(str(error)))
        except UserError:  # there are none
            return []


def per_process(folder: Path, ending: str) -> str:
    """A pattern that gives each process a file of its own in `folder`."""
    return f"{_literal(str(folder))}/%h-%p.{ending}"


def _literal(path: str) -> str:
    return path.replace("%", "%%")


def unwritable(pattern: str) -> str | None:
    """Why no process could write the files of a pattern, where that is certain beforehand."""
    folder = os.path.dirname(pattern) or "."
    if not pattern or "%" in folder:
        return None
    if os.path.isdir(pattern):
        return f"{pattern} is a folder, not a file"
    if not os.path.isdir(folder):
        return f"the folder {folder} does not exist"
    target = pattern if os.path.exists(pattern) else folder
    return None if os.access(target, os.W_OK) else f"{target} is not writable"
