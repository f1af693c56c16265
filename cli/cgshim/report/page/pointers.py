"""Draws pointer findings: both addresses, their alignments and each allocation's life."""

from __future__ import annotations

from cgshim.report.findings import Group, Shared, doubt, extent, lines, when, who
from cgshim.report.page.markup import Content, Html, fold, kernel, table, tag
from cgshim.report.page.stacks import stack_view
from cgshim.report.records import Allocation, Moment, Pointer
from cgshim.terminal import count, shared_start, shorten

_OPEN = 2
_LISTED = 8


def group_view(group: Group, several: bool) -> Content:
    cards = [_card(entry, several, index < _OPEN) for index, entry in enumerate(group.findings)]
    rest = cards[_LISTED:]
    return [
        cards[:_LISTED],
        fold(f"{len(rest):,} more", rest) if rest else None,
        tag("p.dim", f"{group.unlisted:,} more are only counted.") if group.unlisted else None,
    ]


def _card(entry: Shared, several: bool, opened: bool) -> Html:
    finding = entry.first
    old, new = finding.old, finding.new
    summary = [
        tag("b", finding.argument),
        " of ",
        tag("code", shorten(finding.kernel, 70)),
        tag("span.count", f"{finding.action} {count(entry.count, 'time')}"),
    ]
    rows: list[list[Content]] = [
        ["Address", _address(old, new), _address(new, old)],
        ["Aligned to", count(old.alignment, "byte"), count(new.alignment, "byte")],
        ["Allocation", _allocation(old), _allocation(new)],
        ["Its life", _life(old.allocation), _life(new.allocation)],
    ]
    ranks = f"; seen in {who(entry.processes)}" if several else ""
    others = f", and at {count(entry.other_sites, 'other site')}" if entry.other_sites else ""
    story = [
        tag("li", tag("span.verb", verb, tag("div.dim", amount)), tag("div", stack_view(stack)))
        for verb, amount, stack in lines(finding)
    ]
    memory = table(("", "Before", "Now"), rows, "pair")
    body = [
        tag(
            "p.dim",
            f"Cause: {finding.cause}. First in {finding.place}{others}{ranks}. ",
            doubt(finding),
        ),
        [tag("ol.story", story), fold("Addresses and times", memory)] if story else memory,
        kernel(finding.kernel) if len(finding.kernel) > 70 else None,
    ]
    return tag("div.finding", fold(summary, body, opened=opened))


def _address(pointer: Pointer, other: Pointer) -> Html:
    text = hex(pointer.address)
    shared = shared_start(text, hex(other.address))
    return tag("code", text[:shared], tag("mark", text[shared:]) if text[shared:] else None)


def _allocation(pointer: Pointer) -> Content:
    if pointer.allocation is None:
        return tag("span.dim", "no allocation that cgshim knows of")
    offset = pointer.address - pointer.allocation.base
    where = f"{count(offset, 'byte')} in" if offset else "at its start"
    return [extent(pointer.allocation), tag("div.dim", f"The pointer is {where}.")]


def _life(allocation: Allocation | None) -> Content:
    if allocation is None:
        return None
    ending = tag("li.live", "still live then") if allocation.live else None
    return tag(
        "ol.life",
        _moment("allocated", allocation.allocated),
        ending or _moment("freed", allocation.freed),
    )


def _moment(verb: str, moment: Moment | None) -> Html:
    if moment is None:
        return tag(f"li.{verb}", verb)
    older = () if moment.stack else moment.backtrace  # all that dumps without frames have
    frames = [tag("div", tag("code", frame)) for frame in older]
    return tag(
        f"li.{verb}", f"{verb} {when(moment)}", fold("Backtrace", frames) if frames else None
    )
