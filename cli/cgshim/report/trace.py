"""Streams a dump's events as a Chrome trace, which Perfetto opens. Times are the host's."""

from __future__ import annotations

import json
from collections.abc import Mapping
from itertools import accumulate
from typing import TextIO

from cgshim.report.fields import Fields
from cgshim.report.model import Process
from cgshim.report.records import Finding, Step

_TRACKS = ("steps", "pieces", "cuts", "graph cache", "findings")


class Trace:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._separator = ""
        self._dumps = 0  # stands in for the process id, which two hosts may share
        file.write('{"displayTimeUnit": "ms", "traceEvents": [\n')

    def add(self, process: Process, record: Fields) -> None:
        event, time = record.text("event"), record.number("time_us")
        if event == "header":
            self._start(process)
        elif event == "step_pieces":
            self._step(process.steps[-1])
        elif event in ("static_mismatch", "stale_pointer"):
            self._finding(event, time, Finding.read(record))
        elif event == "graph_built":
            duration = min(record.number("duration_us"), time)
            details = _details(record, "nodes", "bytes", "first_kernel", "last_kernel")
            name = f"build graph {record.text('graph')}"
            self._mark("graph cache", name, time - duration, details, duration)
        elif event == "graph_evicted":
            details = _details(record, "nodes", "bytes", "cause")
            self._mark("graph cache", f"evict graph {record.text('graph')}", time, details)
        elif event == "step_found":
            self._mark("steps", "step found", time, _details(record, "launches", "first_kernel"))

    def finish(self) -> None:
        self._file.write("\n]}\n")

    def _start(self, process: Process) -> None:
        self._dumps += 1
        name = f"{process.program} {process.name} on {process.host}"
        self._write(ph="M", name="process_name", args={"name": name})
        for track in _TRACKS:
            self._write(ph="M", name="thread_name", tid=self._tid(track), args={"name": track})

    def _step(self, step: Step) -> None:
        """A piece lasts from when it was sent until the next one."""
        times = list(accumulate((piece.time_us for piece in step.pieces), max))
        for piece, start, end in zip(step.pieces, times, times[1:] + times[-1:]):
            if piece.kind == "cut":
                self._mark("cuts", piece.title, start, {"waits": piece.waits})
            else:
                details = {"launches": piece.launches, "patched": piece.patched}
                self._mark("pieces", piece.title, start, details, end - start)
        if times:
            details = {"launches": step.launches}
            self._mark("steps", f"step {step.number}", times[0], details, times[-1] - times[0])

    def _finding(self, event: str, time: int, finding: Finding) -> None:
        details = {
            "kernel": finding.kernel,
            "argument": finding.argument,
            "old": hex(finding.old.address),
            "new": hex(finding.new.address),
            "action": finding.action,
        }
        self._mark("findings", f"{event}: {finding.cause}", time, details)

    def _mark(
        self, track: str, name: str, time: int, details: Mapping[str, object], duration: int = 0
    ) -> None:
        shape = {"ph": "X", "dur": duration} if duration else {"ph": "i", "s": "t"}
        self._write(name=name, ts=time, tid=self._tid(track), args=details, **shape)

    def _tid(self, track: str) -> int:
        return 10_000 * self._dumps + 1 + _TRACKS.index(track)

    def _write(self, **event: object) -> None:
        self._file.write(self._separator + json.dumps({**event, "pid": self._dumps}))
        self._separator = ",\n"


def _details(record: Fields, *keys: str) -> dict[str, str]:
    return {key: record.text(key) for key in keys}
