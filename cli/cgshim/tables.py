"""Reads the library's X-macro tables, so that knobs and reasons are written down only once."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from cgshim.layout import layout

_STRING = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(rf"/\*.*?\*/|//[^\n]*|(?P<token>{_STRING}|[(),]|[^\s(),]+)", re.DOTALL)


def rows(table: str) -> Iterator[list[str]]:
    """Yields each macro call as its name and then its arguments, with string literals joined."""
    source = (layout().tables / table).read_text(encoding="utf-8")
    row = [""]
    for token in filter(None, (match["token"] for match in _TOKEN.finditer(source))):
        if token == ")":
            yield row
            row = [""]
        elif token in ("(", ","):
            row.append("")
        else:
            row[-1] += ast.literal_eval(token) if token.startswith('"') else token
