"""Arguments that several commands share."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cgshim.commands.switches import Switch
from cgshim.errors import UserError
from cgshim.knobs import Knob, knobs


def add_knobs(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("knobs", "Each option sets the CGSHIM_ variable of its name.")
    for knob in knobs().values():
        text = knob.help + (f" Default: {knob.default}." if knob.default else "")
        common: dict[str, Any] = {"dest": knob.name, "help": text.replace("%", "%%")}
        if knob.kind == "switch":
            group.add_argument(knob.option, f"--no-{knob.option[2:]}", action=Switch, **common)
        else:
            name = "|".join(knob.choices) or knob.kind.upper()
            group.add_argument(knob.option, type=_checker(knob), metavar=name, **common)


def _checker(knob: Knob) -> Callable[[str], str]:
    def check(text: str) -> str:
        try:
            return knob.parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return check


def environment(arguments: argparse.Namespace) -> dict[str, str]:
    result = dict(os.environ)
    with suppress(OSError):
        # Under the C locale Python sets this for itself; the program should not inherit it.
        if b"\0LC_CTYPE=" not in b"\0" + Path("/proc/self/environ").read_bytes():
            result.pop("LC_CTYPE", None)
    for name in knobs():
        value = getattr(arguments, name)
        if value is not None:
            result[name] = {True: "on", False: "off"}.get(value, value)
    return result


def add_program(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- PROGRAM [ARGUMENT...]"
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def program(arguments: argparse.Namespace) -> list[str]:
    words: list[str] = arguments.program
    command = words[1:] if words[:1] == ["--"] else words
    if not command:
        raise UserError(f"name a program, as in: cgshim {arguments.command} -- python train.py")
    return command


def at_least(lowest: int) -> Callable[[str], int]:
    def check(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"{text!r} is not allowed; use {lowest} or more")
        return int(text)

    return check
