"""Draws the tree of paths that steps took."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from cgshim.report.overview import describe_paths
from cgshim.report.page.markup import Content, Html, bar, fold, kernel, tag
from cgshim.report.records import PathNode, Paths
from cgshim.terminal import count

_NODES_SHOWN = 16
_DEEPEST_INDENT = 12


def tree_view(paths: Paths) -> Content:
    most = max((node.visits for node in paths.nodes), default=0)
    rows = [_row(node, depth, most) for node, depth in _walk(paths)]
    taken = describe_paths(paths)
    rest = rows[_NODES_SHOWN:]
    return [
        tag(
            "p",
            f"Steps took {taken}. Each row is a run of launches with "
            "no branch; the rows indented under it are the ways that steps went on.",
        ),
        tag("div.tree", rows[:_NODES_SHOWN]),
        fold(count(len(rest), "more row"), tag("div.tree", rest)) if rest else None,
    ]


def _walk(paths: Paths) -> Iterator[tuple[PathNode, int]]:
    """Depth first, busiest first. Iterative, as a tree may be as deep as it has nodes."""
    known = {node.id for node in paths.nodes}
    children: dict[int | None, list[PathNode]] = defaultdict(list)
    for node in sorted(paths.nodes, key=lambda node: node.visits):
        children[node.parent if node.parent in known else None].append(node)
    pending = [(root, 0) for root in children.pop(None, [])]
    while pending:
        node, depth = pending.pop()
        yield node, depth
        pending += [(child, depth + 1) for child in children.pop(node.id, [])]


def _row(node: PathNode, depth: int, most_visits: int) -> Html:
    ends = [tag("div", tag("span.dim", "from"), kernel(node.first_kernel, 70))]
    if node.launches > 1:
        ends.append(tag("div", tag("span.dim", "to"), kernel(node.last_kernel, 70)))
    return tag(
        "div.node.branch" if depth else "div.node",
        tag(
            "div",
            tag("b", count(node.launches, "launch")),
            tag("span.dim", f" taken {count(node.visits, 'time')}"),
            bar(node.visits, most_visits),
        ),
        tag("div.ends", ends),
        style=f"--depth:{min(depth, _DEEPEST_INDENT)}",
    )
