"""What each kind of pointer finding means, and the same finding on several ranks as one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from cgshim.report.model import Process
from cgshim.report.records import STALE_KINDS, Allocation, Finding, Moment
from cgshim.report.stacks import Stack
from cgshim.terminal import count, size


class Severity(IntEnum):
    ERROR = 0
    WARNING = 1
    NOTE = 2


class Kind(NamedTuple):
    severity: Severity
    heading: str
    title: str  # follows a count of pointers
    remedy: str


KINDS = {
    "stale": Kind(
        Severity.ERROR,
        "Stale pointers",
        "in the program's own graphs led into freed memory",
        "Keep the allocation alive and copy new data into it, or capture again. Such a graph uses "
        "whatever is there now, unless CGSHIM_AUDIT=error refuses the launch.",
    ),
    "freed": Kind(
        Severity.ERROR,
        "Freed pointers",
        "reached a kernel after the allocation was freed",
        "If the kernel follows the pointer, this is a use after free.",
    ),
    "possibly_stale": Kind(
        Severity.WARNING,
        "Possibly stale pointers",
        "in the program's own graphs led into memory that it had let go",
        "The graph goes on using a tensor that the program has dropped. That is harmless if "
        "nothing needs the tensor and nothing else is given its memory. Otherwise keep it, and "
        "change it in place: for gradients, do not call zero_grad() between replays.",
    ),
    "pageable": Kind(
        Severity.WARNING,
        "Pageable sources",
        "in the program's own graphs led into pageable host memory that had changed",
        "A graph reads the host's memory at each launch, not at the capture. Unless the program "
        "refills this buffer on purpose, it was a temporary: keep it, or upload before capturing.",
    ),
    "misaligned": Kind(
        Severity.WARNING,
        "Misaligned pointers",
        "lost alignment",
        "Look for a slice or view at an odd offset. If the kernel faults there, "
        "CGSHIM_REALIGN=copy runs it on an aligned copy.",
    ),
    "reallocated": Kind(
        Severity.NOTE,
        "Reallocated pointers",
        "stayed at the same address in a new allocation",
        "Harmless under cgshim. A hand-captured graph would work only by luck: allocate once.",
    ),
    "moved": Kind(
        Severity.NOTE,
        "Moved pointers",
        "moved after warm-up",
        "Harmless under cgshim, which patches the graph. A hand-captured graph would use the old "
        "address: copy into one lasting buffer.",
    ),
    "other": Kind(
        Severity.NOTE,
        "Other pointers",
        "changed in a way this release does not know",
        "Upgrade cgshim.",
    ),
}

_POOLS = {"pytorch": "PyTorch's", "cupy": "CuPy's", "program": "the program's"}


@dataclass
class Shared:
    first: Finding
    count: int = 0
    other_sites: int = 0  # that had the same tensor
    processes: list[Process] = field(default_factory=list)


@dataclass
class Group:
    kind: Kind
    findings: list[Shared]
    unlisted: int

    @property
    def title(self) -> str:
        return f"{count(len(self.findings) + self.unlisted, 'pointer')} {self.kind.title}"


def _changed_tensor(finding: Finding) -> int:
    """The generation of the block that a static pointer now leads into, or 0."""
    block = finding.new.allocation
    return block.generation if block and block.pool and finding.kind not in STALE_KINDS else 0


def groups(processes: Sequence[Process]) -> list[Group]:
    """Worst kind first, and within it the most frequent finding."""
    shared: dict[str, dict[object, Shared]] = {name: {} for name in KINDS}
    unlisted: Counter[str] = Counter()
    for process in processes:
        unlisted.update(process.finding_totals)
        repeats: Counter[object] = Counter()
        by_tensor: dict[tuple[str, int], Shared] = {}
        for finding in process.findings:
            kind = finding.kind
            unlisted[kind] -= 1
            tensor = _changed_tensor(finding)
            if tensor and (kind, tensor) in by_tensor:
                by_tensor[kind, tensor].other_sites += 1
                continue
            argument = (kind, finding.kernel, finding.arg, finding.offset)
            repeats[argument] += 1  # each site of a kernel is a finding of its own
            entry = shared[kind].setdefault((argument, repeats[argument]), Shared(finding))
            entry.count += finding.count
            entry.processes.append(process)
            by_tensor[kind, tensor] = entry
    return [
        Group(KINDS[name], sorted(found.values(), key=lambda entry: -entry.count), unlisted[name])
        for name, found in shared.items()
        if found
    ]


def who(processes: Sequence[Process]) -> str:
    names = [process.name for process in processes[:4]]
    return ", ".join(names) + (f" and {len(processes) - 4:,} more" if processes[4:] else "")


def when(moment: Moment) -> str:
    step = "" if moment.step is None else f"in step {moment.step:,}, "
    return f"{step}at {moment.time_us / 1e6:,.3f} s, by thread {moment.thread}"


def extent(allocation: Allocation) -> str:
    if allocation.pool:
        pool = _POOLS.get(allocation.pool, "a")
        return f"a block of {size(allocation.size)} at {allocation.base:#x} in {pool} pool"
    return (
        f"{size(allocation.size)} of {allocation.kind or 'GPU'} memory at {allocation.base:#x}, "
        f"generation {allocation.generation}"
    )


def change(finding: Finding) -> str:
    old, new = finding.old, finding.new
    if old.address != new.address:
        gone = ", freed" if old.allocation and not old.allocation.live else ""
        return (
            f"{old.address:#x} (aligned to {old.alignment}{gone}) became "
            f"{new.address:#x} (aligned to {new.alignment})"
        )
    if old.allocation is None:
        pageable = f", {size(finding.size)} of pageable host memory"
        return f"{old.address:#x}{pageable if finding.cause == 'pageable' else ''}"
    freed = f", freed {when(old.allocation.freed)}" if old.allocation.freed else ""
    return f"{old.address:#x}, in {extent(old.allocation)}{freed}"


def doubt(finding: Finding) -> str:
    if finding.certainty == "likely":
        return "Likely, not certain: the word is inside a struct, and could be unused bytes."
    return "Possible, not certain: a correct program may do this." * (
        finding.certainty == "possible"
    )


def lines(finding: Finding) -> list[tuple[str, str, Stack]]:
    """Its story in order: what happened, to which memory if that needs saying, and where."""
    old, new = finding.old.allocation, finding.new.allocation
    story = []
    if finding.kind == "misaligned":
        old = None  # the tensor that it is now a view of says it all
    if old and old.allocated:
        story.append(("allocated", size(old.size), old.allocated.stack))
    story.append(("captured", "", finding.captured))
    if old and old.freed:
        story.append(("freed", "", old.freed.stack))
    if new and new.allocated and not (old and old.generation == new.generation):
        verb = "new owner" if finding.kind in STALE_KINDS else "now in"
        story.append(
            (
                "allocated" if finding.kind == "misaligned" else verb,
                size(new.size),
                new.allocated.stack,
            )
        )
    story.append(("replayed", "", finding.replayed))
    return [event for event in story if event[2]]
