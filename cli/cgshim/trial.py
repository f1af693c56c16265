"""One timed run of a program, with its output kept in files."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cgshim import child
from cgshim.terminal import say, shorten

_TAIL_BYTES = 1 << 14


class Interrupted(Exception):
    """A signal was meant to stop us, not only the program that was running."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


@dataclass(frozen=True)
class Trial:
    status: int
    seconds: float
    stdout: Path
    stderr: Path
    timed_out: bool

    @property
    def ending(self) -> str:
        return "hung, and was killed" if self.timed_out else child.describe(self.status)

    def last_errors(self) -> list[str]:
        return _last_lines(self.stderr)

    def library_log(self) -> list[str]:
        with self.stderr.open(errors="replace") as lines:
            return [line.rstrip() for line in lines if line.startswith("cgshim")]


def _last_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        return file.read().decode(errors="replace").splitlines()


def _latest_line(*paths: Path) -> str:
    by_age = sorted(paths, key=lambda path: path.stat().st_mtime_ns)
    lines = [line.strip() for path in by_age for line in _last_lines(path) if line.strip()]
    return lines[-1] if lines else ""


def run_trial(
    command: Sequence[str],
    environment: Mapping[str, str],
    scratch: Path,
    stdin: str = os.devnull,
    timeout: float | None = None,
    name: str = "",
) -> Trial:
    """A run that has a name tells of its progress, if it is long."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    stdout, stderr = folder / "stdout", folder / "stderr"

    def tell_progress(seconds: float) -> None:
        line = shorten(_latest_line(stdout, stderr), 80)
        say(f"{name}: {seconds:.0f} s so far" + (f" | {line}" if line else ""))

    progress = tell_progress if name else None
    with open(stdin, "rb") as source, stdout.open("wb") as out, stderr.open("wb") as err:
        start = time.perf_counter()
        end = child.run(command, environment, child.Streams(source, out, err), timeout, progress)
        seconds = time.perf_counter() - start
    if end.interrupted_by:
        raise Interrupted(end.interrupted_by)
    return Trial(end.status, seconds, stdout, stderr, end.timed_out)
