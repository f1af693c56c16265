"""Builds HTML in which a plain string can only ever be text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import Union

from cgshim.terminal import printable, shorten


class Html(str):
    """Markup that is already safe."""


Content = Union[str, None, Iterable["Content"]]


def _render(content: Content) -> str:
    if isinstance(content, Html):
        return content
    if isinstance(content, str):
        return escape(printable(content))
    return "".join(map(_render, content or ()))


def tag(selector: str, *content: Content, **attributes: str) -> Html:
    """An element, named as in CSS: `tag("p.note", "text", title="more")`."""
    name, *classes = selector.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    written = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>{_render(content)}</{name}>")


def fold(summary: Content, *content: Content, opened: bool = False) -> Html:
    attributes = {"open": ""} if opened else {}
    return tag("details", tag("summary", summary), content, **attributes)


def table(heading: Sequence[str], rows: Iterable[Iterable[Content]], kind: str = "plain") -> Html:
    head = tag("tr", (tag("th", cell) for cell in heading))
    body = (tag("tr", (tag("td", cell) for cell in row)) for row in rows)
    return tag("div.scroll", tag(f"table.{kind}", tag("thead", head), tag("tbody", body)))


def kernel(name: str, width: int = 90) -> Html:
    """Template instances run to thousands of characters, so a long name unfolds on a click."""
    if len(name) <= width:
        return tag("code.kernel", name)
    return tag(
        "details.name", tag("summary", tag("code.kernel", shorten(name, width))), tag("code", name)
    )


def bar(part: int, whole: int) -> Html:
    return tag("span.bar", tag("span", style=f"width:{100 * min(part / max(whole, 1), 1):.1f}%"))
