"""What a run of a program produces, in the form in which runs are compared."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from cgshim.tolerance import Tolerance
from cgshim.trial import Trial, run_trial

NOT_WRITTEN = "(not written)"


@dataclass(frozen=True)
class Run:
    trial: Trial
    digests: Mapping[str, str]
    copies: Mapping[str, Path] = field(default_factory=dict)  # of text files that may differ


@dataclass(frozen=True)
class Program:
    """A command, with what counts as its results."""

    command: Sequence[str]
    stdin: str
    files: Sequence[str]
    ignored: Sequence[re.Pattern[str]]
    tolerance: Tolerance | None = None

    def run(
        self, environment: Mapping[str, str], scratch: Path, timeout: float | None, name: str
    ) -> Run:
        before = {path: _modified(path) for path in self.files}
        trial = run_trial(self.command, environment, scratch, self.stdin, timeout, name)
        if trial.status != 0:
            return Run(trial, dict.fromkeys(before, "(the run failed)"))
        written = [path for path in before if _modified(path) not in (before[path], None)]
        digests = {path: _digest(path) if path in written else NOT_WRITTEN for path in before}
        texts = filter(_is_text, written) if self.tolerance or self.ignored else ()
        return Run(trial, digests, {path: _copy(path, scratch) for path in texts})

    def results(self, runs: Sequence[Run]) -> Iterator[tuple[str, Sequence[str]]]:
        """Names each result (the exit, a line or a file), with its value in every run.

        A value that is within the tolerance of the first run's is given as the first run's.
        """
        if any(run.trial.status for run in runs):
            yield "the exit", [run.trial.ending for run in runs]
        yield from self._by_line("", [run.trial.stdout for run in runs])
        for path in runs[0].digests:
            if all(path in run.copies for run in runs):
                yield from self._by_line(f"{path}, ", [run.copies[path] for run in runs])
            else:
                yield path, [run.digests[path] for run in runs]

    def _by_line(self, place: str, files: Sequence[Path]) -> Iterator[tuple[str, Sequence[str]]]:
        texts = map(self._kept_lines, files)
        for number, lines in enumerate(zip_longest(*texts, fillvalue="(no more output)"), 1):
            yield f"{place}line {number}", [self._or_first(line, lines[0]) for line in lines]

    def _or_first(self, line: str, first: str) -> str:
        is_close = line != first and self.tolerance and self.tolerance.allows(first, line)
        return first if is_close else line

    def _kept_lines(self, path: Path) -> Iterator[str]:
        for line in _lines(path):
            kept = line
            for pattern in self.ignored:
                kept = pattern.sub("", kept)
            if kept == line or kept.strip():
                yield kept


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        yield from file


def _is_text(path: str) -> bool:
    with open(path, "rb") as file:
        return b"\0" not in file.read(1 << 16)


def _copy(path: str, scratch: Path) -> Path:
    return shutil.copyfile(path, Path(tempfile.mkdtemp(dir=scratch)) / "copy")


def _modified(path: str) -> int | None:
    """Not the date of its contents, which a copy or an archive can set back."""
    return os.stat(path).st_ctime_ns if os.path.exists(path) else None


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return f"SHA-256 {digest.hexdigest()}"
