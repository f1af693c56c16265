"""The library's settings: what each allows, and which values the environment gives them."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from cgshim.tables import rows

PREFIX = "CGSHIM_"
FILE_FIELD = re.compile(r"%(?:[phr%]|q\{[^}]+\})")
LONGEST_VALUE = 4095  # bytes; the library ignores a knob that is longer

ON_WORDS = ("on", "1", "true", "yes", "y", "enable", "enabled")
OFF_WORDS = ("off", "0", "false", "no", "n", "disable", "disabled", "none")


@dataclass(frozen=True)
class Knob:
    name: str
    kind: str
    help: str
    default: str = ""
    choices: tuple[str, ...] = ()
    numbers: range | tuple[int, ...] = ()

    @property
    def option(self) -> str:
        return "--" + self.name.removeprefix(PREFIX).lower().replace("_", "-")

    @property
    def allowed(self) -> str:
        if isinstance(self.numbers, range):
            return f"{self.numbers[0]} to {self.numbers[-1]}"
        if self.kind == "file":
            fields = "%p, %h, %r, %q{VAR} or %%"
            return f"off, or a file name such as out.json, in which % starts {fields}"
        return ", ".join(map(str, self.choices or self.numbers)) or "any text"

    def parse(self, text: str) -> str:
        """Returns the value in its usual spelling, or raises ValueError saying what is allowed."""
        value = text.strip()
        if len(os.fsencode(value)) > LONGEST_VALUE:
            raise ValueError(f"the value is too long; use at most {LONGEST_VALUE:,} bytes")
        if self.choices:
            value = self._choice(value.lower())
            valid = value in self.choices
        elif self.numbers:
            valid = bool(re.fullmatch("[0-9]{1,20}", value)) and int(value) in self.numbers
            value = value.lstrip("0") or "0"
        elif self.kind == "file":
            valid = value.lower() not in (*ON_WORDS, "-") and "%" not in FILE_FIELD.sub("", value)
            value = "" if value.lower() in OFF_WORDS else value
        else:
            valid = True
        if not valid:
            raise ValueError(f"{text!r} is not allowed; use {self.allowed}")
        return value

    def _choice(self, word: str) -> str:
        if word in self.choices or "off" not in self.choices:
            return word
        if word in ON_WORDS:
            return "on" if "on" in self.choices else self.default
        return "off" if word in OFF_WORDS else word

    def value(self, environment: Mapping[str, str]) -> str:
        """The value that the library would use."""
        try:
            return self.parse(environment.get(self.name, "")) or self.default
        except ValueError:
            return self.default


def _knob(macro: str, name: str, _field: str, *arguments: str) -> Knob:
    kind = macro.removeprefix("KNOB_").lower()
    *details, text = arguments
    name = PREFIX + name
    if kind == "choice":
        return Knob(name, kind, text, details[0], choices=tuple(details[1].split(",")))
    if kind == "switch":
        return Knob(name, kind, text, details[0], choices=("on", "off"))
    if kind == "number":
        numbers = range(int(details[1]), int(details[2]) + 1)
        if "power of two" in text:
            powers = tuple(1 << bit for bit in range(32) if 1 << bit in numbers)
            return Knob(name, kind, text, details[0], numbers=powers)
        return Knob(name, kind, text, details[0], numbers=numbers)
    return Knob(name, kind, text)


@cache
def knobs() -> dict[str, Knob]:
    return {knob.name: knob for knob in (_knob(*row) for row in rows("knobs.def"))}


def given(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that are meant for the library, whether or not it knows them."""
    return {
        name: value
        for name, value in sorted(environment.items())
        if name.upper().startswith(PREFIX) and value.strip()
    }


def mistake(name: str, value: str) -> str | None:
    """What is wrong with one variable, if anything."""
    if name not in knobs():
        nearest = difflib.get_close_matches(name.upper(), knobs(), n=1, cutoff=0)[0]
        return f"{name} is not a knob; did you mean {nearest}?"
    try:
        knobs()[name].parse(value)
    except ValueError as error:
        return f"{name}: {error}."
    return None
