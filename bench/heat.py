"""A heat: processes that run one job, timed in turns while all the others sleep."""

import itertools
import json
import math
import random
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench import machine
from bench.catalog import Contender, Job, Style
from bench.process import Process
from bench.results import Run

START_SECONDS = 150  # for the plain program, perhaps from a cold disk
STRAGGLER_SECONDS = 20  # for the others, after the plain program
TURN_SECONDS = 10
MIN_STEPS = 3
SIZING_ROUNDS = 3


@dataclass
class Setup:
    """What all heats share."""

    build: Path
    scratch: Path
    knobs: dict[str, str]
    programs: dict[str, Path]
    cores: machine.Cores
    device: str
    round_seconds: float
    profile_seconds: float
    fixed_cores: bool
    settling_rounds: int
    stats_for: set[str]  # the names of contenders
    started: list[Process] = field(default_factory=list)

    def command(self, job: Job, style: Style, deterministic: bool = False) -> list[str]:
        if job.native:
            return [str(self.programs[f"worker_{job.cudart}"]), job.name, style.value]
        if job.jax:
            return [sys.executable, "-m", "bench.jax_worker", f"--device={self.device}"]
        return job.torch_command(style, self.device) + ["--deterministic"] * deterministic

    def start(
        self, label: str, command: list[str], environment: dict[str, str], cores: list[int]
    ) -> Process:
        log = self.scratch / f"{label}.{len(self.started)}.log"
        self.started.append(Process(command, environment, cores, log))
        return self.started[-1]

    def patience(self, seconds: float) -> float:
        """A step on the CPU, which only tries the benchmark out, can take many seconds."""
        return seconds if self.device == "cuda" else 30 * seconds

    def deadline(self, seconds: float) -> float:
        return time.monotonic() + self.patience(seconds)


@dataclass
class Entrant:
    contender: Contender
    process: Process
    run: Run
    writes_stats: bool

    def file(self, kind: str) -> Path:
        return self.process.log.with_name(f"{self.process.child.pid}.{kind}")


@dataclass
class Heat:
    setup: Setup
    job: Job
    contenders: Sequence[Contender]  # the baseline first; one entry for each process
    rounds: int
    deterministic: bool = False
    entrants: list[Entrant] = field(default_factory=list)

    def start(self) -> None:
        """Start the processes. Only those that compile touch the GPU before `measure`."""
        # Stats cost a little time, so only the first of a contender's processes writes them.
        wanted = self.setup.stats_for
        self.entrants = self.entrants or [
            self.enter(
                contender, contender.name in wanted and contender not in self.contenders[:index]
            )
            for index, contender in enumerate(self.contenders)
        ]

    def device_gb(self, started_ahead: bool) -> float:
        users = [c for c in self.contenders if not started_ahead or c.style(self.job).compiles]
        return len(users) * self.job.device_gb

    def enter(self, contender: Contender, writes_stats: bool) -> Entrant:
        setup, style = self.setup, contender.style(self.job)
        preloads = [setup.build / contender.library] if contender.library else []
        if setup.profile_seconds:
            preloads.append(setup.programs["sampler"])
        settings = {
            **({"CGSHIM_STATS": str(setup.scratch / "%p.stats")} if writes_stats else {}),
            "SAMPLER_FOLDER": str(setup.scratch),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            **({"PYTORCH_CUDA_ALLOC_CONF": self.job.allocator} if self.job.allocator else {}),
            **(setup.knobs if contender.library else {}),
            **contender.knobs,
        }
        # The library sees a single core from the start, or more than one from the start.
        cores = setup.cores.background
        process = setup.start(
            f"{self.job.name}.{contender.name}",
            setup.command(self.job, style, self.deterministic),
            machine.environment(preloads, settings),
            [cores[len(setup.started) % len(cores)]] if contender.one_core else cores,
        )
        if style.compiles:
            process.send("run 0 1")
        return Entrant(contender, process, Run.of(contender), writes_stats)

    def measure(self) -> list[Run]:
        self.warm_up()
        for entrant in self.entrants:
            self.pin_for_timing(entrant)
        steps = self.settle()
        for number in range(self.rounds):
            self.time_round(number, steps)
        self.inspect()
        if self.setup.profile_seconds and not self.deterministic:
            self.profile()
        self.dismiss()
        return [entrant.run for entrant in self.entrants]

    def pin_for_timing(self, entrant: Entrant) -> None:
        cores = self.setup.cores
        if entrant.contender.one_core:
            entrant.process.pin(cores.timed[:1])
        elif self.job.threaded:
            entrant.process.pin(cores.threaded)
        else:
            entrant.process.pin(cores.timed, apart=self.setup.fixed_cores)

    def warm_up(self) -> None:
        """All at once, on every core: this is mostly the loading of libraries and kernels."""
        for entrant in self.entrants:
            if not entrant.contender.one_core:
                entrant.process.pin(self.setup.cores.every)
            entrant.process.send(f"run 0 {self.job.warm_up}")
            if entrant.contender.drops_with:
                entrant.process.send(f"call {entrant.contender.drops_with}")
        first, *others = self.entrants
        slow = self.setup.deadline(START_SECONDS)
        first.process.receive(slow)
        soon = self.setup.deadline(STRAGGLER_SECONDS)
        for entrant in others:
            entrant.process.receive(slow if entrant.contender.style(self.job).compiles else soon)

    def turn(self, entrant: Entrant, steps: int) -> tuple[float, float] | None:
        """Wall and CPU seconds for each step.

        The lead-in wakes the cores and brings the process's context back onto the GPU.
        """
        lead_in = math.ceil(steps / 10)
        answer = entrant.process.ask(f"run {lead_in} {steps}", self.setup.patience(TURN_SECONDS))
        if answer is None:
            return None
        wall, cpu, *_ = map(float, answer.split())
        return wall / steps, cpu / steps

    def steps_in(self, seconds: float, step_seconds: float) -> int:
        periods = round(seconds / step_seconds / self.job.period)
        return max(MIN_STEPS, self.job.period * max(1, periods))

    def settle(self) -> int:
        """Size a turn, and let each process find its pace with the GPU to itself.

        All run the same number of steps, here and later, so that their digests can be compared.
        The size is fixed early, since a turn of another length is new work to settle into.
        """
        steps = MIN_STEPS
        for number in range(self.setup.settling_rounds):
            turns = [self.turn(entrant, steps) for entrant in self.entrants]
            if turns[0] and number < SIZING_ROUNDS:
                steps = self.steps_in(self.setup.round_seconds, turns[0][0])
        return steps

    def time_round(self, number: int, steps: int) -> None:
        """The order is shuffled: a turn can be a third faster for what ran just before it."""
        for entrant in random.Random(number).sample(self.entrants, len(self.entrants)):
            if turn := self.turn(entrant, steps):
                entrant.run.step_seconds.append(turn[0])
                entrant.run.cpu_seconds.append(turn[1])

    def inspect(self) -> None:
        exact = [entrant for entrant in self.entrants if entrant.run.exact and self.job.check_bits]
        for entrant in self.entrants:
            entrant.run.host_mb = entrant.process.resident_mb()
            entrant.process.pin(self.setup.cores.every)
        for entrant in exact:
            entrant.process.send("digest")
        device_mb = machine.device_mb_by_process()
        for entrant in self.entrants:
            entrant.run.device_mb = device_mb.get(entrant.process.child.pid)
        deadline = self.setup.deadline(STRAGGLER_SECONDS)
        for entrant in exact:
            entrant.run.digest = entrant.process.receive(deadline)

    def profile(self) -> None:
        """One process of each contender, after the timing, which sampling would disturb."""
        for entrant in {entrant.contender.name: entrant for entrant in self.entrants}.values():
            if entrant.process.error:
                continue
            self.pin_for_timing(entrant)
            steps = self.steps_in(self.setup.profile_seconds, min(entrant.run.step_seconds))
            entrant.process.send("call sampler_start")
            entrant.process.send(f"run 0 {steps}")
            entrant.process.send("call sampler_stop")
            if entrant.process.receive(self.setup.deadline(10 * self.setup.profile_seconds + 5)):
                entrant.run.samples = str(entrant.file("samples"))
            entrant.process.pin(self.setup.cores.every)

    def dismiss(self) -> None:
        for entrant in self.entrants:
            entrant.process.dismiss()
        deadline = self.setup.deadline(STRAGGLER_SECONDS)
        for entrant in self.entrants:
            entrant.process.wait(deadline)
            entrant.run.error = entrant.process.error
            if entrant.contender.is_shim and entrant.writes_stats and not entrant.run.error:
                try:
                    entrant.run.stats = json.loads(entrant.file("stats").read_text())
                except (OSError, ValueError):
                    entrant.run.error = "the library wrote no stats"


def line_ups(contenders: Sequence[Contender], copies: int, room: int) -> Iterator[list[Contender]]:
    """Split the processes into heats of at most `room`, each contender beside its baseline."""
    together = min(copies, room // len(contenders))
    if together:
        for done in range(0, copies, together):
            yield list(contenders) * min(together, copies - done)
        return
    baselines = [contender for contender in contenders if contender.is_plain]
    for _, baseline in itertools.product(range(copies), baselines):
        rivals = [c for c in contenders if c.baseline == baseline.name and c is not baseline]
        for done in range(0, len(rivals), room - 1):
            yield [baseline, *rivals[done : done + room - 1]]
