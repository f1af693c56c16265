"""What a run of a program produces, in the form in which runs are compared."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from cgshim.trial import Trial, run_trial

NOT_WRITTEN = "(not written)"


@dataclass(frozen=True)
class Run:
    trial: Trial
    digests: Mapping[str, str]


@dataclass(frozen=True)
class Program:
    """A command, with what counts as its results."""

    command: Sequence[str]
    stdin: str
    files: Sequence[str]
    ignored: Sequence[re.Pattern[str]]

    def run(self, environment: Mapping[str, str], scratch: Path, timeout: float | None) -> Run:
        before = {path: _modified(path) for path in self.files}
        trial = run_trial(self.command, environment, scratch, self.stdin, timeout)
        if trial.status != 0:
            return Run(trial, dict.fromkeys(before, "(the run failed)"))
        digests = {
            path: NOT_WRITTEN if _modified(path) in (modified, None) else _digest(path)
            for path, modified in before.items()
        }
        return Run(trial, digests)

    def results(self, runs: Sequence[Run]) -> Iterator[tuple[str, Sequence[str]]]:
        """Names each result (the exit, a line or a file), with its value in every run."""
        if any(run.trial.status for run in runs):
            yield "the exit", [run.trial.ending for run in runs]
        outputs = zip_longest(*map(self._lines, runs), fillvalue="(no more output)")
        for number, lines in enumerate(outputs, 1):
            yield f"line {number}", lines
        for path in runs[0].digests:
            yield path, [run.digests[path] for run in runs]

    def _lines(self, run: Run) -> Iterator[str]:
        with run.trial.stdout.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
            for line in file:
                kept = line
                for pattern in self.ignored:
                    kept = pattern.sub("", kept)
                if kept == line or kept.strip():
                    yield kept


def _modified(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return f"SHA-256 {digest.hexdigest()}"
