"""Runs a program so that its signals, terminal and exit status are as if we were not there."""

# ruff: noqa: PLW1509 (preexec_fn is safe here: this process has one thread)

from __future__ import annotations

import ctypes
import errno
import math
import os
import resource
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from typing import IO, NamedTuple

from cgshim.descendants import kill_tree
from cgshim.errors import UserError

_PR_SET_PDEATHSIG = 1
_FORWARDED = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGABRT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGTERM,
}
_AWAITED = _FORWARDED | {signal.SIGCHLD}
_FIRST_PROGRESS = 5  # seconds; each gap is as long as all before it
_RAREST_PROGRESS = 60


class Streams(NamedTuple):
    """None leaves the program one of ours."""

    stdin: IO[bytes] | None = None
    stdout: IO[bytes] | None = None
    stderr: IO[bytes] | None = None


class Exit(NamedTuple):
    status: int  # negative for a signal
    interrupted_by: int | None
    timed_out: bool


class _Witness:
    """An idle member of our process group, which dies of any signal sent to the whole group.

    The program gets those too, so forwarding them would turn one Ctrl-C into two.
    """

    def __init__(self) -> None:
        self._process = self._start()

    @staticmethod
    def _start() -> subprocess.Popen[bytes]:
        idle = ["/bin/sh", "-c", "read _"]
        return subprocess.Popen(
            idle, stdin=subprocess.PIPE, env={}, cwd="/", preexec_fn=_become_mortal
        )

    def replace(self) -> int:
        """Starts afresh, and returns the signal that was received, or 0."""
        successor = self._start()
        self.dismiss()
        received, self._process = -self._process.returncode, successor
        return max(received, 0)

    def dismiss(self) -> None:
        self._process.communicate()


def _become_mortal(numbers: set[signal.Signals] = _FORWARDED) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in numbers:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)


def run(
    command: Sequence[str],
    environment: Mapping[str, str],
    streams: Streams,
    timeout: float | None = None,
    progress: Callable[[float], None] | None = None,
) -> Exit:
    """After `timeout` seconds, the program is killed with all its descendants.

    During a long run, `progress` is called now and then with the seconds so far.
    """
    libc = ctypes.CDLL(None)
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, it would never come
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)

    def prepare() -> None:
        libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))  # we cannot forward that
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    witness = _Witness()
    try:
        program = subprocess.Popen(
            command,
            env=environment,
            stdin=streams.stdin,
            stdout=streams.stdout,
            stderr=streams.stderr,
            close_fds=False,
            preexec_fn=prepare,
        )
    except OSError as error:
        status = 127 if isinstance(error, FileNotFoundError) else 126
        problem = f"cannot run {command[0]}: {error.strerror}{_hint(command[0], error)}"
        raise UserError(problem, status) from error
    else:
        return _wait(program, witness, timeout or math.inf, progress)
    finally:
        witness.dismiss()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGCHLD, on_child)


def _hint(program: str, error: OSError) -> str:
    """For what a shell would have run, and where the system's own message misleads."""
    if error.errno == errno.ENOEXEC:
        return ". If it is a script, name its interpreter, or add a #! line."
    if error.errno != errno.ENOENT:
        return ""
    if shutil.which(program):
        return ". Its interpreter is missing, or its #! line has a Windows line ending."
    if os.path.isfile(program):
        return f". It is not on PATH: write ./{program}, or name its interpreter."
    if program.partition("=")[0].isidentifier() and "=" in program:
        return ". To set a variable, put `env` before it."
    return ". Give the program and its arguments without quotes round them." * (" " in program)


def _next_signal(deadline: float) -> int | None:
    if deadline == math.inf:
        return signal.sigwait(_AWAITED)
    received = signal.sigtimedwait(_AWAITED, max(deadline - time.monotonic(), 0))
    return received.si_signo if received else None


def _wait(
    program: subprocess.Popen[bytes],
    witness: _Witness,
    timeout: float,
    progress: Callable[[float], None] | None,
) -> Exit:
    interrupted_by = None
    timed_out = False
    start = time.monotonic()
    next_progress = _FIRST_PROGRESS if progress else math.inf
    while program.poll() is None:
        number = _next_signal(start + min(timeout, next_progress))
        if number is None and progress and next_progress < timeout:
            progress(time.monotonic() - start)
            next_progress += min(next_progress, _RAREST_PROGRESS)
            continue
        if number is None:
            kill_tree(program.pid)
            timed_out, timeout = True, math.inf
            continue
        if number == signal.SIGCHLD:
            continue
        if signal.getsignal(number) != signal.SIG_IGN:
            interrupted_by = number
        if witness.replace() != number or os.getpgid(program.pid) != os.getpgrp():
            program.send_signal(number)
    while late := signal.sigtimedwait(_FORWARDED, 0):
        interrupted_by = late.si_signo
    return Exit(program.returncode, interrupted_by, timed_out)


def describe(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"


def die_of(number: int) -> None:
    """Shells and schedulers treat death by a signal differently from any exit status."""
    catchable = number != signal.SIGKILL and number in set(signal.Signals)
    _become_mortal({signal.Signals(number)} if catchable else set())
    os.kill(os.getpid(), number)
