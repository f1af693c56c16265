"""Text for people: made harmless, counted, wrapped and, on a terminal, coloured."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

_COLOURS = {"bold": 1, "red": 31, "green": 32, "yellow": 33, "blue": 34}


def printable(text: str) -> str:
    """Spells out whatever could move the cursor, start a line or reorder the text around it."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shorten(text: str, limit: int) -> str:
    """Drops the middle: kernel names tend to differ at their ends."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return f"{text[: limit - tail - 3]}...{text[-tail:]}"


def shared_start(first: str, second: str) -> int:
    differing = (index for index, (a, b) in enumerate(zip(first, second)) if a != b)
    return next(differing, min(len(first), len(second)))


def count(number: int, singular: str) -> str:
    ending = "es" if singular.endswith(("ch", "ss")) else "s"
    return f"{number:,} {singular}{'' if number == 1 else ending}"


def percent(part: int, whole: int) -> str:
    """Never rounds a part to all or nothing."""
    if part == 0 or part >= whole:
        return "100%" if part else "0%"
    share = 100 * part / whole
    return "<0.1%" if share < 0.05 else f"{min(share, 99.9):.1f}%"


def duration(nanoseconds: float) -> str:
    """To three figures."""
    rounded = float(f"{nanoseconds:.3g}")
    for unit, length in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if (value := rounded / length) >= 1:
            return f"{value:,.{(value < 10) + (value < 100)}f} {unit}"
    return f"{rounded:.0f} ns"


def size(byte_count: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if byte_count >> shift:
            return f"{byte_count / (1 << shift):,.1f} {unit}"
    return count(byte_count, "byte")


def paint(text: str, colour: str, stream: TextIO | None = None) -> str:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    if plain or not (stream or sys.stdout).isatty():
        return text
    return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m"


def wrap(text: str, indent: int, label: str = "", colour: str = "bold") -> str:
    """A paragraph, with its label in the margin."""
    width = max(min(shutil.get_terminal_size((100, 0)).columns, 120) - indent, 30)
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    margin = paint(label, colour) if label else ""
    return margin + " " * (indent - len(label)) + ("\n" + " " * indent).join(lines)


def remedy(text: str, indent: int) -> str:
    return wrap(printable(text), indent + 3, " " * indent + "->")


def show(label: str, text: str) -> None:
    print(wrap(printable(text), 10, label))


def columns(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def say(message: str) -> None:
    """cgshim's own voice, kept off the standard output that belongs to programs and reports."""
    if sys.stderr is None:
        return
    line = f"{paint('cgshim:', 'bold', sys.stderr)} {printable(message)}\n"
    with suppress(OSError):  # unbuffered, or a broken pipe would change our exit status
        os.write(sys.stderr.fileno(), line.encode(sys.stderr.encoding, "backslashreplace"))
