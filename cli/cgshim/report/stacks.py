"""Call stacks from a dump, in the user's terms: their own frames first, with the source."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

from cgshim.report.fields import Fields
from cgshim.report.sources import locate, source_line

_DEEPEST = 64
_SYSTEM_SOURCES = ("/usr/", "/opt/", ".")  # the C library's own paths are relative


class Frame(NamedTuple):
    file: str  # or, where there is no line, the object and the address in it
    line: int
    function: str
    is_own: bool

    @property
    def short(self) -> str:
        return self._named(PurePath(self.file).name)

    @property
    def full(self) -> str:
        return self._named(self.file)

    @property
    def source(self) -> str:
        return source_line(self.file, self.line)

    def _named(self, file: str) -> str:
        place = f"{file}:{self.line}" if self.line else file
        return f"{place} in {self.function}" if self.function else place


class _Address(NamedTuple):
    object: str
    address: int
    function: str

    def frames(self) -> list[Frame]:
        """Several, if the call was inlined. The address is the one that it returns to."""
        return [
            Frame(file, line, function, _is_own_source(file))
            for file, line, function in locate(self.object, self.address - 1)
        ] or [Frame(f"{self.object}+{self.address:#x}", 0, self.function, False)]


def _is_own_source(file: str) -> bool:
    return not file.startswith(_SYSTEM_SOURCES) and PurePath(file).name != "cgshim.h"


def _read_frame(record: Fields) -> Frame | _Address:
    function = record.text("function")
    if record.has("object"):
        return _Address(record.text("object"), record.address("address"), function)
    return Frame(record.text("file"), record.number("line"), function, not record.flag("library"))


@dataclass(frozen=True)
class Stack:
    recorded: tuple[Frame | _Address, ...] = ()
    in_backward: bool = False

    @classmethod
    def read(cls, record: Fields) -> Stack:
        frames = map(_read_frame, islice(record.children("frames"), _DEEPEST))
        return cls(tuple(frames), record.flag("in_backward"))

    def __bool__(self) -> bool:
        return bool(self.recorded)

    @cached_property
    def frames(self) -> list[Frame]:
        """The user's and then the others, each innermost first."""
        named = [
            frame
            for entry in self.recorded
            for frame in (entry.frames() if isinstance(entry, _Address) else [entry])
        ]
        return sorted(named, key=lambda frame: not frame.is_own)

    @property
    def place(self) -> str:
        if not self:
            return ""
        return ("in backward, after " if self.in_backward else "") + self.frames[0].short
