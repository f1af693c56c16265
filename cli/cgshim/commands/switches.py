"""On/off options, which stand alone or take any of a knob's words for on and off."""

from __future__ import annotations

import argparse
import os
import shutil
from collections.abc import Iterable, Iterator
from typing import Any

from cgshim.knobs import OFF_WORDS, ON_WORDS


def _is_switch_word(word: str) -> bool:
    return word.strip().lower() in (*ON_WORDS, *OFF_WORDS)


class Switch(argparse.Action):
    """Under a name that begins with --no-, it sets the opposite."""

    def __init__(self, option_strings: list[str], dest: str, **details: Any) -> None:
        super().__init__(option_strings, dest, nargs="?", const="on", metavar="on|off", **details)

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        if not _is_switch_word(values):
            raise argparse.ArgumentError(self, f"{values!r} is not allowed; use on or off")
        is_on = values.strip().lower() in ON_WORDS
        setattr(namespace, self.dest, is_on != str(option_string).startswith("--no-"))


class Parser(argparse.ArgumentParser):
    """Left to itself, argparse would take the program or file after a switch for its value."""

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        return super().parse_known_args(list(self._with_values(list(args or ()))), namespace)

    @property
    def _takes_program(self) -> bool:
        return any(action.nargs == argparse.REMAINDER for action in self._actions)

    @property
    def _takes_files(self) -> bool:
        return any(action.nargs == "+" for action in self._actions)

    def _with_values(self, words: list[str]) -> Iterator[str]:
        """Spells out every switch as --name=value, and puts the options before any files."""
        files = []
        while words and words[0] != "--" and (words[0].startswith("-") or not self._takes_program):
            word = words.pop(0)
            if word == "-" or not word.startswith("-"):
                files.append(word)
                continue
            action = self._option_string_actions.get(word)
            if isinstance(action, Switch):
                yield f"{word}={words.pop(0) if self._begins_with_value(words) else 'on'}"
                continue
            yield word
            if action and action.nargs != 0:
                if not words:
                    return  # or a file would be taken for the missing value
                yield words.pop(0)
        yield from (*files, *words)

    def _begins_with_value(self, words: list[str]) -> bool:
        """`true` and `1` may also be the program or a file, if one is wanted and no other named."""
        if not words or words[0].startswith("-"):
            return False
        if not self._takes_program:
            is_file = self._takes_files and os.path.exists(words[0])
            return _is_switch_word(words[0]) and not is_file
        if _is_switch_word(words[0]):
            return len(words) > 1
        return words[1:2] == ["--"] and not shutil.which(words[0])
