"""What each kind of pointer finding means, and the same finding on several ranks as one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from cgshim.report.model import Process
from cgshim.report.records import Allocation, Finding, Moment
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
        "If the kernel follows the pointer, this is a use after free. CGSHIM_BACKTRACE=on records "
        "who freed it.",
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


@dataclass
class Shared:
    first: Finding
    count: int = 0
    processes: list[Process] = field(default_factory=list)


@dataclass
class Group:
    kind: Kind
    findings: list[Shared]
    unlisted: int

    @property
    def title(self) -> str:
        return f"{count(len(self.findings) + self.unlisted, 'pointer')} {self.kind.title}"


def groups(processes: Sequence[Process]) -> list[Group]:
    """Worst kind first, and within it the most frequent finding."""
    shared: dict[str, dict[object, Shared]] = {name: {} for name in KINDS}
    unlisted: Counter[str] = Counter()
    for process in processes:
        unlisted.update(process.finding_totals)
        repeats: Counter[object] = Counter()
        for finding in process.findings:
            kind = finding.kind
            unlisted[kind] -= 1
            argument = (kind, finding.kernel, finding.arg, finding.offset)
            repeats[argument] += 1  # each site of a kernel is a finding of its own
            entry = shared[kind].setdefault((argument, repeats[argument]), Shared(finding))
            entry.count += finding.count
            entry.processes.append(process)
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
        return f"{old.address:#x}"
    freed = f", freed {when(old.allocation.freed)}" if old.allocation.freed else ""
    return f"{old.address:#x}, in {extent(old.allocation)}{freed}"
