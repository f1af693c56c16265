"""Reads what a dump only names: lines of source, and debug information.

The files may be missing, or on another machine. Then the answers are empty.
"""

from __future__ import annotations

import os
import re
import subprocess
from functools import cache

from cgshim.terminal import printable, shorten

# A dump may be someone else's, and must not get any other file quoted in a report.
_SOURCE_ENDINGS = (".py", ".pyx", ".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hpp", ".cuh", ".rs")
_LARGEST_SOURCE = 8 << 20
_LONGEST_LINE = 160
_PATIENCE_S = 30
_LOCATION = re.compile(r"^(.+)\n(.+):([1-9]\d*)(?: \(.*\))?$", re.MULTILINE)


@cache
def source_line(file: str, line: int) -> str:
    if not file.endswith(_SOURCE_ENDINGS) or not os.path.isfile(file):
        return ""
    try:
        with open(file, encoding="utf-8", errors="replace") as source:
            lines = source.read(_LARGEST_SOURCE).split("\n")
    except OSError:
        return ""
    text = lines[line - 1] if 0 < line <= len(lines) else ""
    return shorten(printable(text.expandtabs().strip()), _LONGEST_LINE)


def _tidy(file: str) -> str:
    """A leading dot stays, since it marks a system library's sources."""
    return file if file.startswith(".") else os.path.normpath(file)


@cache
def locate(binary: str, address: int) -> list[tuple[str, int, str]]:
    """The file, line and function at an address, and then those that it is inlined into."""
    if not os.path.isabs(binary) or not os.path.isfile(binary):
        return []
    command = ["addr2line", "--functions", "--demangle", "--inlines", "-e", binary, hex(address)]
    try:
        done = subprocess.run(
            command, capture_output=True, errors="replace", timeout=_PATIENCE_S, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [
        (_tidy(printable(file)), int(line), shorten(printable(function), _LONGEST_LINE))
        for function, file, line in _LOCATION.findall(done.stdout)
    ]
