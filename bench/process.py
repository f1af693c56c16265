"""A worker process, driven over pipes.

A worker sleeps on its standard input, answers each command with a line, and exits at the end:

    run LEAD_IN STEPS   Run LEAD_IN steps, then time STEPS. Answers wall and CPU seconds. A Python
                        worker adds the wall seconds before the closing sync.
    call SYMBOL         Call a function that a preloaded library exports.
    digest              Answers a hash of the job's state.

scale.c has other commands. A worker that fails or is late is killed and keeps its `error`; the
others go on.
"""

import contextlib
import os
import select
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench.machine import ROOT


class Process:
    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], cores: list[int], log: Path
    ) -> None:
        self.log = log
        self.error: str | None = None
        self.unanswered = 0
        self.received = b""
        with log.open("wb") as errors:
            self.child = subprocess.Popen(
                command,
                cwd=ROOT,
                env=environment,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                preexec_fn=lambda: os.sched_setaffinity(0, cores),  # noqa: PLW1509
            )
        assert self.child.stdin
        assert self.child.stdout
        self.commands, self.answers = self.child.stdin, self.child.stdout

    def send(self, command: str) -> None:
        self.unanswered += 1
        if not self.error:
            with contextlib.suppress(BrokenPipeError):
                self.commands.write(f"{command}\n".encode())

    def receive(self, deadline: float) -> str | None:
        """The answer to the last command sent."""
        while not self.error and self.received.count(b"\n") < self.unanswered:
            if not select.select([self.answers], [], [], max(0, deadline - time.monotonic()))[0]:
                self.fail("timed out")
            elif chunk := self.answers.read(4096):
                self.received += chunk
            else:
                self.wait(deadline)
                self.fail("ended early")
        if self.error:
            return None
        answer = self.received.splitlines()[-1].decode()
        self.unanswered, self.received = 0, b""
        return answer

    def ask(self, command: str, timeout: float) -> str | None:
        self.send(command)
        return self.receive(time.monotonic() + timeout)

    def dismiss(self) -> None:
        self.commands.close()

    def wait(self, deadline: float) -> None:
        try:
            if status := self.child.wait(max(0, deadline - time.monotonic())):
                self.fail(f"exit status {status}")
        except subprocess.TimeoutExpired:
            self.fail("did not exit in time")

    def fail(self, why: str) -> None:
        self.child.kill()
        last_words = self.log.read_text(errors="replace").strip().splitlines()[-1:]
        self.error = self.error or ": ".join([why, *last_words])

    def pin(self, cores: list[int], apart: bool = False) -> None:
        """Confine every thread. `apart` leaves the first core to those of the program."""
        for task in Path(f"/proc/{self.child.pid}/task").glob("*"):
            with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                name = (task / "comm").read_text().strip()
                helpers_core = cores[len(cores) // 2] if name.startswith("cgshim-") else cores[0]
                own_core = cores[-1] if name == "cgshim" else helpers_core
                os.sched_setaffinity(int(task.name), [own_core] if apart else cores)

    def resident_mb(self) -> float | None:
        if self.child.poll() is not None:
            return None
        pages = int(Path(f"/proc/{self.child.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20
