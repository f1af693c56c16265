"""The side of process.py's protocol that a Python job speaks."""

import ctypes
import gc
import os
import sys
import time
from collections.abc import Callable
from typing import Protocol


class Runner(Protocol):
    def launch_steps(self, steps: int) -> None: ...

    def sync(self) -> None: ...

    def digest(self) -> str: ...


def time_steps(runner: Runner, lead_in: int, steps: int) -> str:
    gc.freeze()  # or one round in many would pay for a walk over all of the framework's objects
    runner.launch_steps(lead_in)
    runner.sync()
    cpu, start = time.process_time(), time.perf_counter()
    runner.launch_steps(steps)
    launching = time.perf_counter() - start
    runner.sync()
    return f"{time.perf_counter() - start} {time.process_time() - cpu} {launching}"


def answer(runner: Runner, command: str) -> str:
    match command.split():
        case ["run", lead_in, steps]:
            return time_steps(runner, int(lead_in), int(steps))
        case ["call", symbol]:
            ctypes.CDLL(None)[symbol]()
            return "done"
        case ["digest"]:
            return runner.digest()
    raise ValueError(f"no such command: {command}")


def serve(make_runner: Callable[[], Runner]) -> None:
    # Whatever a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    runner = make_runner()
    for command in sys.stdin:
        print(answer(runner, command), file=answers, flush=True)
