"""The kernels that the library kept out of graphs, merged over processes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from cgshim.reasons import Reason, reason
from cgshim.report.model import Process, total


@dataclass(frozen=True)
class KeptKernel:
    name: str
    reason: Reason
    launches: int
    processes: Sequence[Process]


def kept_kernels(processes: Sequence[Process]) -> list[KeptKernel]:
    """Most launches first."""
    return [
        KeptKernel(
            row.kernel,
            reason(row.reason),
            launches,
            [process for process in processes if process.stats and row in process.stats.kept_out],
        )
        for row, launches in total(processes).kept_out.most_common()
    ]


def by_reason(processes: Sequence[Process]) -> dict[Reason, list[KeptKernel]]:
    groups: dict[Reason, list[KeptKernel]] = {}
    for kernel in kept_kernels(processes):
        groups.setdefault(kernel.reason, []).append(kernel)
    return groups
