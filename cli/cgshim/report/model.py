"""Folds the records of many files into one bounded summary for each process."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from cgshim.errors import UserError
from cgshim.report.fields import Fields
from cgshim.report.reader import Reader
from cgshim.report.records import (
    Finding,
    Paths,
    ProgramGraph,
    Stats,
    Step,
    Todo,
    check_version,
    kind_of,
)
from cgshim.terminal import say

FINDINGS_PER_KIND = 200

_STEPS_KEPT = 4
_GRAPHS_KEPT = 256
_MOST_PROCESSES_IN_A_FILE = 1024


@dataclass
class Process:
    files: list[str]
    pid: int
    host: str
    rank: str
    program: str
    job: str = ""
    has_dump: bool = False
    mode: str = ""
    knobs: dict[str, str] = field(default_factory=dict)
    stats: Stats | None = None
    step_launches: int = 0
    steps: deque[Step] = field(default_factory=lambda: deque(maxlen=_STEPS_KEPT))
    paths: Paths | None = None
    todo: Todo | None = None
    program_graphs: dict[int, ProgramGraph] = field(default_factory=dict)
    unread_python: str = ""  # the version of an interpreter whose frames could not be read
    findings: list[Finding] = field(default_factory=list)
    finding_totals: Counter[str] = field(default_factory=Counter)
    unwritten_findings: int = 0
    graphs_built: int = 0
    cap_bytes: int | None = None
    cut_off_at: int | None = None

    @property
    def name(self) -> str:
        return f"rank {self.rank}" if self.rank else f"process {self.pid or '?'}"

    @property
    def runs_own_graphs(self) -> bool:
        """Whether those did so much of the work that any step outside them is beside the point."""
        nodes = sum(graph.launches * graph.nodes for graph in self.program_graphs.values())
        return self.stats is not None and 2 * nodes >= self.stats.launches > 0

    @property
    def typical_step(self) -> Step | None:
        """The latest of the expected length: a program's last step often has a tail."""
        usual = [step for step in self.steps if step.launches == self.step_launches]
        return next(reversed(usual or self.steps), None)


Observer = Callable[[Process, Fields], None]


class _Dump:
    """Applies one process's events. Events that it does not know are ignored."""

    def __init__(self, process: Process, header: Fields) -> None:
        self.process = process
        self._by_id: dict[int, Finding] = {}
        process.has_dump = True
        process.knobs = header.child("knobs").as_texts()
        process.mode = process.knobs.get("CGSHIM_MODE", "")

    def apply(self, event: str, record: Fields) -> None:
        process = self.process
        if event in ("static_mismatch", "stale_pointer"):
            self._add_finding(record)
        elif event == "finding_counts":
            self._update_counts(record)
        elif event == "graph_built":
            process.graphs_built += 1
        elif event == "step_found":
            process.step_launches = record.number("launches")
        elif event == "step_pieces":
            process.steps.append(Step.read(record))
        elif event == "paths":
            process.paths = Paths.read(record)
        elif event == "step_obstacles":
            process.todo = Todo.read(record)
        elif event == "program_graph" and record.number("id") < _GRAPHS_KEPT:
            process.program_graphs[record.number("id")] = ProgramGraph.read(record)
        elif event == "coverage":
            process.unread_python = "" if record.flag("python_lines") else record.text("python")
        elif event == "summary":
            process.stats = Stats.read(record.child("stats"))
        elif event == "truncated":
            process.cap_bytes = record.number("limit_bytes")

    def _add_finding(self, record: Fields) -> None:
        kind = kind_of(record)
        self.process.finding_totals[kind] += 1
        if self.process.finding_totals[kind] <= FINDINGS_PER_KIND:
            finding = self._by_id[record.number("id")] = Finding.read(record)
            self.process.findings.append(finding)

    def _update_counts(self, record: Fields) -> None:
        self.process.unwritten_findings = record.number("omitted")
        for entry in record.children("counts"):
            if finding := self._by_id.get(entry.number("id")):
                finding.count = entry.number("count")


def _identify(record: Fields, file: str) -> Process:
    check_version(record)
    return Process(
        files=[file],
        pid=record.number("pid"),
        host=record.text("host"),
        rank=record.text("rank"),
        program=record.text("program"),
        job=record.text("job"),
        mode=record.text("mode"),
    )


def _read(path: str, observe: Observer | None) -> list[Process]:
    reader = Reader(path)
    processes: list[Process] = []
    dump = None
    for record in reader:
        event = record.text("event")
        if event == "header":
            processes.append(_identify(record, reader.name))
            dump = _Dump(processes[-1], record)
        elif not event and record.has("version"):
            processes.append(_identify(record, reader.name))
            processes[-1].stats = Stats.read(record)
        elif dump is None:
            raise record.error('neither stats (no "version") nor a dump (no "header" event first)')
        else:
            record.require("event")
            dump.apply(event, record)
        if len(processes) > _MOST_PROCESSES_IN_A_FILE:
            raise record.error(f"more than {_MOST_PROCESSES_IN_A_FILE:,} processes in one file")
        if event and dump and observe:
            observe(dump.process, record)
    if reader.cut_off_at and not dump:
        raise UserError(
            f"{reader.name}:{reader.cut_off_at}: the file ends in the middle of this object"
        )
    if not processes:
        say(f"{reader.name}: the file is empty")
    if dump:
        dump.process.cut_off_at = reader.cut_off_at
    return processes


def _same_run(first: Process, second: Process) -> bool:
    """A container reuses process ids from run to run, so the jobs or the counters must agree."""
    if first.job and second.job:
        return first.job == second.job
    if first.stats and second.stats:
        return first.stats == second.stats
    return first.has_dump != second.has_dump


def load(
    paths: Iterable[str],
    observe: Observer | None = None,
    on_refusal: Callable[[str, UserError], None] | None = None,
) -> list[Process]:
    """A process's stats and dump become one entry. Entries are in order of rank."""
    groups: dict[tuple[str, int, str], list[Process]] = {}
    read = []
    for path in dict.fromkeys(paths):
        try:
            read += _read(path, observe)
        except UserError as error:
            if not on_refusal:
                raise
            on_refusal(path, error)
    if not read:
        raise UserError("there is nothing to report")
    for process in sorted(read, key=lambda process: not process.has_dump):
        group = groups.setdefault((process.host, process.pid, process.rank), [])
        if twin := next((other for other in group if _same_run(other, process)), None):
            twin.files += process.files
            known = filter(None, (twin.stats, process.stats))
            twin.stats = max(known, key=lambda s: (s.finished, s.launches), default=None)
        else:
            group.append(process)
    merged = [process for group in groups.values() for process in group]
    return sorted(merged, key=lambda p: (len(p.rank), p.rank, p.host, p.pid))


def total(processes: Iterable[Process]) -> Stats:
    result = Stats()
    for process in processes:
        if process.stats:
            result.add(process.stats)
    return result
