"""Streams the JSON objects of one file, however it was compressed, re-saved or cut off."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from typing import Any

from cgshim.errors import UserError
from cgshim.report.fields import Fields

LINE_LIMIT = 1 << 20

_MOST_READS = 4
_BLANK = " \t\n\0\x1a\ufeff"  # a crash can leave NULs, and joining files leaves inner marks
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"?')


class Reader:
    """An object may span lines, as in a pretty-printed file, up to LINE_LIMIT in all."""

    def __init__(self, path: str) -> None:
        self.name = "standard input" if path == "-" else path
        self.cut_off_at: int | None = None
        self._path = path

    def __iter__(self) -> Iterator[Fields]:
        with ExitStack() as stack:
            try:
                yield from self._objects(self._lines(self._open(stack)))
            except (gzip.BadGzipFile, zlib.error, EOFError) as error:
                raise UserError(f"{self.name}: damaged gzip data: {error}") from error
            except OSError as error:
                raise UserError(f"{self.name}: {error.strerror or error}") from error

    def _open(self, stack: ExitStack) -> io.TextIOWrapper:
        source = 0 if self._path == "-" else self._path
        file: Any = stack.enter_context(open(source, "rb", closefd=self._path != "-"))  # noqa: SIM115
        if self._path != "-" and os.path.isfile(source) and os.path.getsize(source) <= LINE_LIMIT:
            file = io.BufferedReader(io.BytesIO(_read_between_updates(file.fileno())))
        if file.peek(2).startswith(b"\x1f\x8b"):
            file = stack.enter_context(gzip.open(file))  # noqa: SIM115
        start = file.peek(4)
        encoding = next((name for mark, name in _MARKS.items() if start.startswith(mark)), "utf-8")
        return io.TextIOWrapper(file, encoding, errors="replace")

    def _error(self, line: int, problem: str) -> UserError:
        return UserError(f"{self.name}:{line}: {problem}")

    def _lines(self, file: io.TextIOWrapper) -> Iterator[tuple[int, str]]:
        for number in count(1):
            try:
                line = file.readline(LINE_LIMIT + 1)
            except EOFError:  # of a gzip stream
                self.cut_off_at = number
                return
            if not line:
                return
            if len(line.removesuffix("\n")) > LINE_LIMIT:
                raise self._error(number, "this line is longer than the limit of 1 MiB")
            if line := line.strip(_BLANK):
                yield number, line

    def _objects(self, lines: Iterator[tuple[int, str]]) -> Iterator[Fields]:
        for number, line in lines:
            if not line.startswith("{"):
                raise self._error(number, f"expected a JSON object, found {line[:40]!r}")
            try:
                value = self._decode(number, line)
            except json.JSONDecodeError:
                value = self._decode_spanning(number, line, lines)
            if value is not None:
                yield Fields(value, f"{self.name}:{number}")

    def _decode(self, number: int, text: str) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError:
            raise
        except (RecursionError, ValueError):
            raise self._error(number, "nested too deeply, or a number is far too long") from None

    def _decode_spanning(self, first: int, start: str, lines: Iterator[tuple[int, str]]) -> Any:
        """Reads on until the braces balance. Returns None if the file ends first."""
        numbers, parts = [first], [start]
        depth, length = _nesting(start), len(start)
        while depth > 0:
            number, line = next(lines, (0, ""))
            if not line:
                self.cut_off_at = first
                return None
            if line.startswith('{"event"'):
                raise self._error(first, "not valid JSON: the line ends in the middle of an object")
            numbers.append(number)
            parts.append(line)
            depth += _nesting(line)
            length += len(line)
            if length > LINE_LIMIT:
                raise self._error(first, "this object is longer than the limit of 1 MiB")
        try:
            return self._decode(first, "\n".join(parts))
        except json.JSONDecodeError as error:
            raise self._error(numbers[error.lineno - 1], f"not valid JSON: {error.msg}") from None


def _read_between_updates(descriptor: int) -> bytes:
    """A running process rewrites its stats in place, and a read may catch that half done."""
    earlier, contents = None, b""
    for _ in range(_MOST_READS):
        contents = os.pread(descriptor, 2 * LINE_LIMIT, 0)
        if contents == earlier:
            break
        earlier = contents
    return contents


def _nesting(line: str) -> int:
    outside_strings = _STRING.sub("", line)
    return outside_strings.count("{") - outside_strings.count("}")
