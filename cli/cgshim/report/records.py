"""The records of docs/formats.md, as types."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, fields
from itertools import islice
from typing import NamedTuple

from cgshim.report.fields import Fields
from cgshim.report.stacks import Stack
from cgshim.report.timing import Timing, leading

FORMAT_VERSION = 1

STALE_KINDS = ("stale", "possibly_stale", "pageable")

_DEEPEST_BACKTRACE = 32


def check_version(record: Fields) -> None:
    record.require("version")
    version = record.number("version")
    if version > FORMAT_VERSION:
        raise record.error(
            f"format version {version} is newer than this cgshim reads ({FORMAT_VERSION}). "
            "Upgrade cgshim."
        )
    if version == 0:
        raise record.error("there is no format version 0")


class KeptOut(NamedTuple):
    """A kernel that was kept out of graphs, since a graph could change its results."""

    kernel: str
    reason: str


def _kept_out(stats: Fields) -> Counter[KeptOut]:
    """Rows add up, since two kernels may have one readable name."""
    launches: Counter[KeptOut] = Counter()
    for row in stats.children("kept_out"):
        row.require("kernel", "reason", "launches")
        launches[KeptOut(row.text("kernel"), row.text("reason"))] += row.number("launches")
    return launches


@dataclass
class Stats:
    launches: int = 0
    replayed: int = 0
    steady_launches: int = 0
    steady_replayed: int = 0
    graphs_built: int = 0
    graphs_evicted: int = 0
    graph_launches: int = 0
    graph_nodes: int = 0
    patched: int = 0
    realigned: int = 0
    relocated_calls: int = 0
    static_mismatches: int = 0
    stale_pointers: int = 0
    cache_peak_bytes: int = 0
    direct: Counter[str] = field(default_factory=Counter)
    flushes: Counter[str] = field(default_factory=Counter)
    library_calls: Counter[str] = field(default_factory=Counter)
    kept_out: Counter[KeptOut] = field(default_factory=Counter)
    first_replay_us: int | None = None
    pass_through: str = ""
    timing: Timing | None = None
    finished: bool = True

    @classmethod
    def read(cls, record: Fields) -> Stats:
        check_version(record)
        record.require("launches", "replayed")
        stats = cls(
            direct=+Counter(record.child("direct").as_numbers()),
            flushes=+Counter(record.child("flushes").as_numbers()),
            library_calls=+Counter(record.child("library_calls").as_numbers()),
            kept_out=_kept_out(record),
            first_replay_us=record.optional_number("first_replay_us"),
            pass_through=record.text("pass_through"),
            timing=Timing.read(record),
            finished=record.flag("finished") or not record.has("finished"),
        )
        for name in _COUNTERS:
            setattr(stats, name, record.number(name))
        steady = record.child("steady")
        stats.steady_launches = steady.number("launches")
        stats.steady_replayed = steady.number("replayed")
        if stats.replayed > stats.launches:
            raise record.error('"replayed" is more than "launches"')
        return stats

    def add(self, other: Stats) -> None:
        for name in _COUNTERS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.direct += other.direct
        self.flushes += other.flushes
        self.library_calls += other.library_calls
        self.kept_out.update(other.kept_out)
        self.timing = leading(self.timing, other.timing)

    @property
    def settled_share(self) -> float:
        if self.steady_launches:
            return self.steady_replayed / self.steady_launches
        return self.replayed / max(self.launches, 1)


_COUNTERS = [entry.name for entry in fields(Stats) if entry.type == "int"]


@dataclass(frozen=True)
class Moment:
    step: int | None
    thread: str
    time_us: int
    backtrace: tuple[str, ...]
    stack: Stack

    @classmethod
    def read(cls, parent: Fields, key: str) -> Moment | None:
        if not parent.has(key):
            return None
        record = parent.child(key)
        frames = tuple(islice(record.texts("backtrace"), _DEEPEST_BACKTRACE))
        step = record.optional_number("step")
        return cls(
            step, record.text("thread"), record.number("time_us"), frames, Stack.read(record)
        )


@dataclass(frozen=True)
class Allocation:
    base: int
    size: int
    generation: int
    live: bool
    kind: str
    pool: str
    allocated: Moment | None
    freed: Moment | None

    @classmethod
    def read(cls, parent: Fields, key: str) -> Allocation | None:
        if not parent.has(key):
            return None
        record = parent.child(key)
        return cls(
            base=record.address("base"),
            size=record.number("size"),
            generation=record.number("generation"),
            live=record.flag("live"),
            kind=record.text("kind"),
            pool=record.text("pool"),
            allocated=Moment.read(record, "allocated"),
            freed=Moment.read(record, "freed"),
        )


@dataclass(frozen=True)
class Pointer:
    address: int
    alignment: int
    allocation: Allocation | None

    @classmethod
    def read(cls, record: Fields, address: str, allocation: str) -> Pointer:
        value = record.address(address)
        alignment = record.number(f"{address}_align") or min(value & -value, 256)
        return cls(value, alignment, Allocation.read(record, allocation))


def kind_of(finding: Fields) -> str:
    if finding.text("event") == "stale_pointer":
        if finding.text("certainty") != "possible":
            return "stale"
        return "pageable" if finding.text("cause") == "pageable" else "possibly_stale"
    cause = finding.text("cause")
    if cause == "freed" and finding.child("new_allocation").flag("live"):
        return "moved"  # only the memory that it left was freed
    return cause if cause in ("freed", "misaligned", "reallocated", "moved") else "other"


@dataclass
class Finding:
    """A static mismatch, or a stale pointer in the program's own graph."""

    kind: str
    cause: str
    action: str
    kernel: str
    arg: int
    offset: int
    place: str
    old: Pointer
    new: Pointer
    count: int
    certainty: str
    size: int
    captured: Stack
    replayed: Stack

    @classmethod
    def read(cls, record: Fields) -> Finding:
        record.require("kernel", "arg", "cause")
        kind = kind_of(record)
        if kind in STALE_KINDS:
            place = f"the program's graph {record.text('graph')}"
            old = Pointer.read(record, "address", "allocation")
            new = Pointer.read(record, "address", "now")
        else:
            place = f"step {record.number('step')}, site {record.number('site')}"
            old = Pointer.read(record, "old", "old_allocation")
            new = Pointer.read(record, "new", "new_allocation")
        return cls(
            kind=kind,
            cause=record.text("cause"),
            action=record.text("action"),
            kernel=record.text("kernel"),
            arg=record.number("arg"),
            offset=record.number("offset"),
            place=place,
            old=old,
            new=new,
            count=record.number("count") or 1,
            certainty=record.text("certainty"),
            size=record.number("size"),
            captured=Stack.read(record.child("captured")),
            replayed=Stack.read(record.child("replayed")),
        )

    @property
    def argument(self) -> str:
        return f"argument {self.arg}" + (f", byte {self.offset}" if self.offset else "")


@dataclass(frozen=True)
class ProgramGraph:
    handle: str
    launches: int
    nodes: int
    pointers: int
    in_blocks: int
    exempt: int
    unreported: int
    pageable: int
    instantiated: Stack

    @classmethod
    def read(cls, record: Fields) -> ProgramGraph:
        counts = {each.name: record.number(each.name) for each in fields(cls) if each.type == "int"}
        stack = Stack.read(record.child("instantiated"))
        return cls(handle=record.text("graph"), instantiated=stack, **counts)


@dataclass(frozen=True)
class StepObstacle:
    kind: str  # sync, upload or input
    count: int
    bytes: int
    call: str
    inside: bool
    stack: Stack


@dataclass(frozen=True)
class Todo:
    """What stands in the way of capturing a step."""

    obstacles: tuple[StepObstacle, ...]
    omitted: int
    unreported: int

    @classmethod
    def read(cls, record: Fields) -> Todo:
        obstacles = tuple(
            StepObstacle(
                kind=each.text("kind"),
                count=each.number("count"),
                bytes=each.number("bytes"),
                call=each.text("call"),
                inside=each.flag("inside"),
                stack=Stack.read(each),
            )
            for each in record.children("obstacles")
        )
        return cls(obstacles, record.number("omitted"), record.number("unreported"))


@dataclass(frozen=True)
class Piece:
    kind: str  # graph, direct or cut
    name: str  # the graph, the reason or the call
    time_us: int
    launches: int
    patched: int
    waits: bool

    @classmethod
    def read(cls, record: Fields) -> Piece:
        kind = record.choice("kind", "graph", "direct", "cut")
        return cls(
            kind=kind,
            name=record.text({"direct": "reason", "cut": "call"}.get(kind, "graph")),
            time_us=record.number("time_us"),
            launches=record.number("launches"),
            # A graph that spans two steps reports all its patches, but only this step's launches.
            patched=min(record.number("patched"), record.number("launches")),
            waits=record.flag("waits"),
        )

    @property
    def title(self) -> str:
        return {"graph": f"graph {self.name}", "direct": f"direct: {self.name}"}.get(
            self.kind, self.name
        )


@dataclass(frozen=True)
class Step:
    number: int
    launches: int
    pieces: tuple[Piece, ...]
    omitted: int

    @classmethod
    def read(cls, record: Fields) -> Step:
        pieces = tuple(map(Piece.read, record.children("pieces")))
        return cls(
            record.number("step"), record.number("launches"), pieces, record.number("omitted")
        )

    def of_kind(self, kind: str) -> list[Piece]:
        return [piece for piece in self.pieces if piece.kind == kind]


@dataclass(frozen=True)
class PathNode:
    id: int
    parent: int | None
    launches: int
    first_kernel: str
    last_kernel: str
    visits: int


@dataclass(frozen=True)
class Paths:
    nodes: tuple[PathNode, ...]
    static_pointers: int
    dynamic_pointers: int

    @classmethod
    def read(cls, record: Fields) -> Paths:
        nodes = tuple(
            PathNode(
                id=node.number("id"),
                parent=node.optional_number("parent"),
                launches=node.number("launches"),
                first_kernel=node.text("first_kernel"),
                last_kernel=node.text("last_kernel"),
                visits=node.number("visits"),
            )
            for node in record.children("nodes")
        )
        return cls(nodes, record.number("static_pointers"), record.number("dynamic_pointers"))

    def visits_by_path(self) -> list[int]:
        """A path ends at each node that more steps entered than left."""
        ending: Counter[int | None] = Counter()
        for node in self.nodes:
            ending[node.id] += node.visits
            ending[node.parent] -= node.visits
        return list((+ending).values())
