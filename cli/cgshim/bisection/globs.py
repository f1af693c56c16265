"""Writes a set of kernels as a value of CGSHIM_EXCLUDE that is short enough for the library."""

from __future__ import annotations

import ctypes
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from cgshim.knobs import LONGEST_VALUE
from cgshim.terminal import shared_start

_LEGIBLE = 120  # characters
_FITS_IN_BRACKETS = re.compile("[0-9A-Za-z_]")

# The library's own matcher: Python's knows neither backslashes nor named classes.
_fnmatch = ctypes.CDLL(None).fnmatch


class Kernel(NamedTuple):
    """A glob excludes the kernel if it matches either name."""

    symbol: str
    readable: str


class TooLong(Exception):
    """The globs do not fit in the knob."""


@lru_cache(maxsize=LONGEST_VALUE)
def _needed_words(glob: str) -> list[str]:
    return re.findall("[0-9A-Za-z_]+", glob.partition("[")[0])


def _matches(glob: str, name: str) -> bool:
    """fnmatch is slow on long names, and most lack a part that the glob spells out."""
    return all(map(name.__contains__, _needed_words(glob))) and not _fnmatch(
        _bytes(glob), _bytes(name), 0
    )


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def excludes(value: str, kernel: Kernel) -> bool:
    globs = (glob.strip() for glob in value.split(","))
    return any(_matches(glob, name) for glob in globs if glob for name in kernel)


def join(globs: Sequence[str]) -> str:
    value = ",".join(filter(None, globs))
    if len(_bytes(value)) > LONGEST_VALUE:
        raise TooLong
    return value


def _literal(character: str) -> str:
    if character == ",":  # it would end the glob, even in brackets
        return "[[:punct:]]"
    if character == " ":  # at either end it would be trimmed
        return "[ ]"
    if not (character.isascii() and character.isprintable()):
        return "*"  # one character or several, by the program's locale
    return "\\" + character if character in "*?[\\" else character


def _spell(text: str) -> str:
    return "".join(map(_literal, text))


def _abridge(start: str, ending: str, others: Sequence[str], head: int = 0) -> str:
    """A glob for `start` and then the glob `ending`, with * for what tells it from no other name.

    The first `head` characters are kept in any case.
    """
    kept = [index < head for index in range(len(start))]
    while True:
        runs = groupby(zip(kept, start), key=lambda pair: pair[0])
        parts = (_spell("".join(c for _, c in run)) if keep else "*" for keep, run in runs)
        glob = "".join(parts) + ending
        others = [name for name in others if _matches(glob, name)]
        if not others or all(kept):
            return glob
        # Keep more on both sides of where one of the wrong matches parts from this name.
        place = shared_start(start, others[len(others) // 2])
        reach = 4
        while all(kept[max(place - reach, 0) : place + reach]):
            reach *= 2
        for index in range(max(place - reach, 0), min(place + reach, len(start))):
            kept[index] = True


def _other_names(chosen: Sequence[Kernel], everything: Sequence[Kernel]) -> list[str]:
    return sorted({name for kernel in set(everything) - set(chosen) for name in kernel})


def naming(chosen: Sequence[Kernel], everything: Sequence[Kernel]) -> Iterator[str]:
    """One glob for each kernel, in which a person can recognise it."""
    others = _other_names(chosen, everything)
    for kernel in chosen:
        for glob in map(_spell, (kernel.readable, kernel.symbol)):
            if len(glob) <= _LEGIBLE and not any(_matches(glob, name) for name in others):
                yield glob
                break
        else:
            yield _abridge(kernel.symbol, "", others, head=_LEGIBLE // 2)


def covering(chosen: Sequence[Kernel], everything: Sequence[Kernel]) -> Iterator[str]:
    """Few globs for many kernels, provided that they are neighbours in the order of symbols.

    Each symbol is cut to the shortest start that no other kernel's name has. Starts that differ
    only in their last character share a glob.
    """
    others = _other_names(chosen, everything)
    symbols_by_start: dict[str, list[str]] = {}
    for symbol, _ in chosen:
        place = bisect_left(others, symbol)
        neighbours = others[max(place - 1, 0) : place + 1]
        shared = max((shared_start(symbol, name) for name in neighbours), default=0)
        symbols_by_start.setdefault(symbol[:shared], []).append(symbol)
    for start, symbols in symbols_by_start.items():
        for glob, covered in _branches(start, symbols, others):
            if any(_matches(glob, name) for name in others):  # by a character we cannot spell
                yield from (_abridge(symbol, "", others) for symbol in covered)
            else:
                yield glob


def _branches(
    start: str, symbols: Sequence[str], others: Sequence[str]
) -> Iterator[tuple[str, list[str]]]:
    """Globs for symbols that leave all other names right after `start`, with those covered."""
    by_next: dict[str, list[str]] = {}
    for symbol in symbols:
        by_next.setdefault(symbol[len(start) : len(start) + 1], []).append(symbol)
    if plain := "".join(sorted(filter(_FITS_IN_BRACKETS.fullmatch, by_next))):
        covered = [symbol for character in plain for symbol in by_next.pop(character)]
        yield _abridge(start, f"[{plain}]*", others), covered
    for character, covered in by_next.items():
        yield _abridge(start + character, "*" if character else "", others), covered
