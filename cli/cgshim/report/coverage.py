"""What cgshim checked in a run, and what it could not see."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cgshim.report.advice import Advice
from cgshim.report.findings import Severity, who
from cgshim.report.model import Process
from cgshim.report.records import ProgramGraph
from cgshim.terminal import count

GRAPH_HEADING = ("Instantiated at", "Launches", "Nodes", "Pointers checked", "As tensors")

_OPAQUE_REMEDY = (
    "An allocator can report its blocks through cgshim.h. Or run once without the pool, as with "
    "XLA_PYTHON_CLIENT_ALLOCATOR=platform for JAX. The pinned caches of PyTorch and CuPy report "
    "nothing: keep each pinned buffer that a graph copies from."
)


def graphs_by_use(process: Process) -> list[ProgramGraph]:
    return sorted(process.program_graphs.values(), key=lambda graph: -graph.launches)


def graph_row(graph: ProgramGraph) -> list[str]:
    figures = (graph.launches, graph.nodes, graph.pointers, graph.in_blocks)
    return [graph.instantiated.place or graph.handle, *(f"{figure:,}" for figure in figures)]


def blind_spots(processes: Sequence[Process]) -> Iterator[Advice]:
    graphs = [graph for process in processes for graph in process.program_graphs.values()]
    unreported = sum(graph.unreported for graph in graphs)
    unreported += sum(process.todo.unreported for process in processes if process.todo)
    if unreported:
        title = f"{count(unreported, 'pointer')} could not be tied to a tensor"
        why = "If a pool that reports no blocks handed them out, its frees went unseen."
        yield Advice(Severity.NOTE, title, _OPAQUE_REMEDY, [why])
    if exempt := sum(graph.exempt for graph in graphs):
        title = f"{count(exempt, 'pointer')} in graphs could be checked only by segment"
        why = "The graphs are torch.compile's, or the block was already free at the capture."
        yield Advice(Severity.NOTE, title, details=[why])
    if pageable := sum(graph.pageable for graph in graphs):
        title = f"{count(pageable, 'copy node')} may read pageable host memory at every launch"
        why = "Its free shows only if the bytes change or the memory is unmapped."
        yield Advice(Severity.NOTE, title, "Copy from a buffer that outlives the graph.", [why])
    if unread := [process for process in processes if process.unread_python]:
        title = f"cgshim cannot read the frames of this Python {unread[0].unread_python}"
        why = f"So the findings of {who(unread)} have no lines, and are less sure."
        yield Advice(Severity.NOTE, title, "Use a usual build of CPython 3.10 to 3.15.", [why])


def verdict(processes: Sequence[Process]) -> str:
    """For a run with no error and no warning."""
    if any(blind_spots(processes)):
        return "Nothing was found, but cgshim could not see everything."
    return "Nothing needs attention."
