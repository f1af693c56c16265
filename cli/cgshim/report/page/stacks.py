"""Draws a call stack: the user's line with its source, and the other frames in a fold."""

from __future__ import annotations

from cgshim.report.page.markup import Content, Html, fold, tag
from cgshim.report.stacks import Frame, Stack
from cgshim.terminal import count


def stack_view(stack: Stack) -> Content:
    if not stack:
        return None
    first, *others = stack.frames
    return [
        tag("div", tag("b", stack.place, title=first.full)),
        _source(first),
        fold(count(len(others), "more frame"), map(_frame, others)) if others else None,
    ]


def _frame(frame: Frame) -> Html:
    return tag("div" if frame.is_own else "div.dim", frame.full, _source(frame))


def _source(frame: Frame) -> Content:
    return tag("code.source", frame.source) if frame.source else None
