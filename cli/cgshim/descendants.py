"""Ends a program and what it started. Its process group will not do: that is ours as well."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

_PATIENCE_SECONDS = 10


def _parent(pid: int) -> int | None:
    """None once the process has ended."""
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
        # A process shows as a zombie as soon as its first thread has ended.
        ended = state == b"Z" and len(os.listdir(f"/proc/{pid}/task")) <= 1
    except (OSError, ValueError):
        return None
    return None if ended else int(parent)


def _send(pids: set[int], number: signal.Signals) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def kill_tree(root: int) -> None:
    """Waits a while for them to end, so that the next run finds their GPU memory free."""
    tree: set[int] = set()
    generation = {root}
    while generation:
        # Stopped, a process can neither start another nor leave its children as orphans.
        _send(generation, signal.SIGSTOP)
        tree |= generation
        everyone = (int(entry.name) for entry in Path("/proc").glob("[0-9]*"))
        generation = {pid for pid in everyone if _parent(pid) in tree} - tree
    _send(tree, signal.SIGKILL)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while any(_parent(pid) is not None for pid in tree) and time.monotonic() < deadline:
        time.sleep(0.01)
