"""Makes the runs of a bisection, and tells of each on standard error."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cgshim.bisection.evidence import Setting
from cgshim.bisection.globs import Kernel
from cgshim.errors import UserError
from cgshim.gather import per_process
from cgshim.preload import without_library
from cgshim.report.reader import Reader
from cgshim.results import Program, Run
from cgshim.terminal import say, shorten

# A dump slows launches and can hide a fault, so the kernels are listed in a run of their own.
_LISTING = {"CGSHIM_MODE": "observe", "CGSHIM_DUMP_MB": "1024"}


class OutOfRuns(Exception):
    """The user allows no more."""


@dataclass
class Runner:
    program: Program
    reference: Run  # without the library
    environment: Mapping[str, str]  # with it, and with the user's knobs
    scratch: Path
    timeout: float | None
    most_runs: int
    runs: int = 0

    def difference(self, run: Run) -> str:
        """Where the run first differs from the reference, if it does."""
        results = self.program.results([self.reference, run])
        return next((name for name, (first, second) in results if first != second), "")

    def differs(self, setting: Setting) -> bool:
        label = " ".join(f"{name}={shorten(value, 48)}" for name, value in setting.items())
        with self._folder() as folder:
            # The user's own stats and dump stay as the comparison left them.
            files = {
                name: per_process(folder, name)
                for name in ("CGSHIM_STATS", "CGSHIM_DUMP")
                if self.environment.get(name)
            }
            environment = {**self.environment, **files, **setting}
            return bool(self._judge(label or "unchanged", environment, folder))

    def plain_difference(self) -> str:
        with self._folder() as folder:
            return self._judge("without cgshim", without_library(self.environment), folder)

    def kernels(self) -> list[Kernel]:
        """Those that any process of the program launches."""
        with self._folder() as folder:
            say(f"bisect run {self.runs}: listing the kernels")
            files = {
                "CGSHIM_STATS": per_process(folder, "json"),
                "CGSHIM_DUMP": per_process(folder, "jsonl"),
            }
            self._run({**self.environment, **_LISTING, **files}, folder)
            return list({kernel for dump in folder.glob("*.jsonl") for kernel in _listed(dump)})

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        """Counts a run, and removes its files afterwards: there may be hundreds of runs."""
        if self.runs >= self.most_runs:
            raise OutOfRuns
        self.runs += 1
        print(end="", flush=True)  # the comparison's verdict should not wait for the search
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _run(self, environment: Mapping[str, str], folder: Path) -> Run:
        return self.program.run(environment, folder, self.timeout, f"bisect run {self.runs}")

    def _judge(self, label: str, environment: Mapping[str, str], folder: Path) -> str:
        run = self._run(environment, folder)
        place = self.difference(run)
        outcome = f"differs at {place}" if place else "the same"
        if run.trial.status:
            outcome = run.trial.ending
        say(f"bisect run {self.runs}: {label}: {outcome} ({run.trial.seconds:.2f} s)")
        return place


def _listed(dump: Path) -> Iterator[Kernel]:
    try:
        for record in Reader(str(dump)):
            if record.text("event") == "kernel":
                yield Kernel(record.exact_text("symbol"), record.exact_text("kernel"))
    except UserError as error:
        say(f"{error}; going on with the kernels listed so far")
