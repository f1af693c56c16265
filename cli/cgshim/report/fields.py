"""Typed access to a JSON object from a file. Text is made printable here, and only here."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from cgshim.errors import UserError
from cgshim.terminal import printable, shorten

_LONGEST_TEXT = 4096
_NUMBER_LIMIT = 1 << 64


def _clean(text: str) -> str:
    return shorten(printable(text), _LONGEST_TEXT)


class Fields:
    """A missing or null field reads as empty, unless it is required. A wrong type is an error."""

    def __init__(self, values: Mapping[str, object], where: str, prefix: str = "") -> None:
        self._values = values
        self._prefix = prefix
        self.where = where

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.where}: {problem}")

    def _wrong(self, key: str, expected: str) -> UserError:
        value = self._values[key]
        if isinstance(value, (dict, list)):
            found = "an object" if isinstance(value, dict) else "an array"
        else:
            found = json.dumps(value)
        name = shorten(self._prefix + key, 80)
        return self.error(f'"{name}" should be {expected}, not {shorten(found, 60)}')

    def has(self, key: str) -> bool:
        return self._values.get(key) is not None

    def require(self, *keys: str) -> None:
        for key in keys:
            if not self.has(key):
                raise self.error(f'"{self._prefix}{key}" is missing')

    def _scalar(self, key: str) -> object:
        value = self._values.get(key)
        return int(value) if type(value) is float and value.is_integer() else value

    def number(self, key: str) -> int:
        value = self._scalar(key)
        if value is None:
            return 0
        if type(value) is not int or not 0 <= value < _NUMBER_LIMIT:
            raise self._wrong(key, "a whole number from 0 up")
        return value

    def optional_number(self, key: str) -> int | None:
        return self.number(key) if self.has(key) else None

    def flag(self, key: str) -> bool:
        value = self._values.get(key)
        if value is not None and not isinstance(value, bool):
            raise self._wrong(key, "true or false")
        return bool(value)

    def text(self, key: str) -> str:
        """Also reads numbers, as identifiers and ranks may be either."""
        value = self._scalar(key)
        if value is None:
            return ""
        if type(value) not in (str, int):
            raise self._wrong(key, "text")
        return _clean(str(value))

    def exact_text(self, key: str) -> str:
        """Whole and unescaped: for matching, not for showing."""
        self.require(key)
        if not isinstance(value := self._values[key], str):
            raise self._wrong(key, "text")
        return value

    def choice(self, key: str, *allowed: str) -> str:
        self.require(key)
        if (text := self.text(key)) not in allowed:
            raise self._wrong(key, f"one of {', '.join(allowed)}")
        return text

    def address(self, key: str) -> int:
        self.require(key)
        text = self.text(key)
        try:
            if text[:2].lower() == "0x" and (address := int(text, 16)) < _NUMBER_LIMIT:
                return address
        except ValueError:
            pass
        raise self._wrong(key, 'an address such as "0x7f00"')

    def child(self, key: str) -> Fields:
        value = self._values.get(key)
        if value is not None and not isinstance(value, dict):
            raise self._wrong(key, "an object")
        return Fields(value or {}, self.where, f"{self._prefix}{key}.")

    def _items(self, key: str) -> Fields:
        value = self._values.get(key)
        if value is not None and not isinstance(value, list):
            raise self._wrong(key, "an array")
        items = {f"[{index}]": item for index, item in enumerate(value or ())}
        return Fields(items, self.where, self._prefix + key)

    def children(self, key: str) -> Iterator[Fields]:
        items = self._items(key)
        return map(items.child, items._values)

    def texts(self, key: str) -> Iterator[str]:
        items = self._items(key)
        return map(items.text, items._values)

    def as_numbers(self) -> dict[str, int]:
        return {_clean(key): self.number(key) for key in sorted(self._values)}

    def as_texts(self) -> dict[str, str]:
        return {_clean(key): self.text(key) for key in self._values}
