"""Runs the bundled example with and without the library, on the GPU or the simulated driver."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from cgshim import child
from cgshim.errors import UserError
from cgshim.gather import Gathering, scratch_folder
from cgshim.layout import layout
from cgshim.preload import with_simulated_driver, without_library
from cgshim.report.model import Process
from cgshim.trial import Trial, run_trial

_NO_GPU = 3  # the example's exit status


@dataclass(frozen=True)
class Result:
    device: str
    checksum: str
    loop_us: int


@dataclass(frozen=True)
class Outcome:
    plain: Result
    shimmed: Result
    processes: list[Process]
    log: list[str]

    @property
    def simulated(self) -> bool:
        return "simulated" in self.plain.device.lower()

    @property
    def same(self) -> bool:
        return self.plain.checksum == self.shimmed.checksum


def run_example(environment: Mapping[str, str], steps: int | None, simulate: bool) -> Outcome:
    command = [str(layout().require(layout().demo)), *([str(steps)] if steps else [])]
    environment = without_library(environment)
    with scratch_folder() as scratch:
        plain = None if simulate else run_trial(command, environment, scratch)
        if plain is None or plain.status == _NO_GPU:
            environment = with_simulated_driver(environment, scratch)
            plain = run_trial(command, environment, scratch)
        expected = _result(plain, "without cgshim")
        gathering = Gathering(environment, scratch)
        shimmed = run_trial(command, gathering.environment, scratch)
        actual = _result(shimmed, "under cgshim")
        return Outcome(expected, actual, gathering.processes(), shimmed.library_log())


def _result(trial: Trial, how: str) -> Result:
    errors = trial.last_errors()
    if trial.status != 0:
        raise UserError(
            ": ".join([f"the example {child.describe(trial.status)} {how}", *errors[-1:]]), 1
        )
    with trial.stdout.open() as out, trial.stderr.open(errors="replace") as err:
        fields = dict(line.rstrip().split(": ", 1) for line in (*out, *err) if ": " in line)
    return Result(fields["device"], fields["checksum"], int(fields["loop_us"]))
