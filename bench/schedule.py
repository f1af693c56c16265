"""Runs heats one after another, while later ones start and compile on the other cores."""

import math
import sys
import time
from collections.abc import Iterator, Sequence

from bench import machine
from bench.catalog import Contender, Job, Style
from bench.heat import Heat, Setup, line_ups
from bench.process import Process
from bench.results import Run, doubtful_bits

MAX_PROCESSES = 30  # in a heat, and PyTorch processes started ahead of their heats
COMPILE_SECONDS = 300
COMPILE_THREADS = 4


class Schedule:
    def __init__(self, setup: Setup, device_gb: float, recheck: bool) -> None:
        self.setup = setup
        self.device_gb = 0.9 * device_gb
        self.recheck = recheck
        self.waiting: list[Heat] = []
        self.compilers: dict[tuple[Job, Style], Process] = {}

    def room(self, job: Job) -> int:
        return max(2, min(MAX_PROCESSES, int(self.device_gb / job.device_gb)))

    def add(self, job: Job, contenders: Sequence[Contender], copies: int, rounds: int) -> None:
        fit = [contender for contender in contenders if contender.runs(job)]
        copies = max(copies, job.min_processes)
        for line_up in line_ups(fit, copies, self.room(job)):
            self.waiting.append(Heat(self.setup, job, line_up, math.ceil(rounds / copies)))
        for style in {contender.style(job) for contender in fit}:
            if style.compiles:
                self.compilers[job, style] = self.compile(job, style)

    def compile(self, job: Job, style: Style) -> Process:
        """Fill Inductor's cache from a process of its own, so that the timed ones are all alike."""
        process = self.setup.start(
            f"{job.name}.compiler",
            self.setup.command(job, style),
            machine.environment([], {"TORCHINDUCTOR_COMPILE_THREADS": str(COMPILE_THREADS)}),
            self.setup.cores.background,
        )
        process.send("run 0 1")
        process.dismiss()
        return process

    def compilers_of(self, heat: Heat) -> list[Process]:
        return [process for (job, _), process in self.compilers.items() if job is heat.job]

    def compiled(self, heat: Heat) -> bool:
        return all(process.child.poll() is not None for process in self.compilers_of(heat))

    def start_ahead(self, current: Heat) -> None:
        processes, device_gb = 0, current.device_gb(started_ahead=False)
        for heat in self.waiting:
            if not heat.job.native and self.compiled(heat):
                processes += len(heat.contenders)
                device_gb += heat.device_gb(started_ahead=True)
                if processes > MAX_PROCESSES or device_gb > self.device_gb:
                    return
                heat.start()

    def next_heat(self) -> Heat:
        """The first that has nothing left to compile, if there is one.

        Threaded jobs come last, when no other process is starting or compiling on their cores.
        """
        candidates = [heat for heat in self.waiting if not heat.job.threaded] or self.waiting
        heat = next(filter(self.compiled, candidates), candidates[0])
        self.waiting = [other for other in self.waiting if other is not heat]
        for process in self.compilers_of(heat):
            process.wait(self.setup.deadline(COMPILE_SECONDS))
        return heat

    def add_recheck(self, heat: Heat, runs: list[Run]) -> None:
        """A job that differs from itself is compared again, with deterministic algorithms."""
        doubted = doubtful_bits(runs)
        if doubted and self.recheck and not heat.deterministic and not heat.job.native:
            names = {heat.contenders[0].name, *doubted}
            line_up = list({c.name: c for c in heat.contenders if c.name in names}.values())
            self.waiting.append(Heat(self.setup, heat.job, line_up, rounds=2, deterministic=True))

    def run(self) -> Iterator[tuple[Heat, list[Run]]]:
        while self.waiting:
            began = time.monotonic()
            heat = self.next_heat()
            try:
                heat.start()
            except OSError as error:
                yield heat, [Run.of(contender, str(error)) for contender in heat.contenders]
                continue
            self.start_ahead(heat)
            runs = heat.measure()
            self.add_recheck(heat, runs)
            print(f"{heat.job.name}: {time.monotonic() - began:.1f} s", file=sys.stderr)
            yield heat, runs
