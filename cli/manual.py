"""Prints docs/knobs.md (`manual.py knobs`) or the man page (`manual.py man`) from the tables."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator
from types import ModuleType

from cgshim.commands.switches import Switch
from cgshim.knobs import knobs
from cgshim.layout import layout
from cgshim.main import COMMANDS
from cgshim.reasons import reasons

_VALUES = (
    "Knobs are environment variables, read once, when a process first uses CUDA. Letter case and "
    "surrounding spaces in a value do not matter, and on and off may be spelt 1 and 0, true and "
    "false, or yes and no. A bad value, an unwritable file or a misspelt name costs one warning, "
    "and the program runs on with the default."
)
_FILE_NAMES = (
    "File names take `%p` (process id), `%h` (host name), `%r` (rank), `%q{VAR}` (an environment "
    "variable) and `%%`. A word for off means no file, and a word for on or `-` is refused; write "
    "`./off` for a file of such a name."
)
_EXIT_STATUS = {
    "run": "The program's own; 126 if it cannot be run, 127 if it is not found.",
    "compare": "0 if the output is the same, 1 if it differs, 3 if that cannot be told.",
    "doctor, demo": "1 if a check fails or the results differ.",
    "path": "1 if the loader would split the path.",
    "every command": "2 for a bad option, or a file that cannot be read or written.",
}


def _markdown_row(*cells: str) -> str:
    row = " | ".join(cell.replace("|", r"\|") for cell in cells)
    return "| " + re.sub(r"(?<!`)\bCGSHIM_\w+(=\w+)?", r"`\g<0>`", row) + " |"


def knobs_page() -> Iterator[str]:
    yield "<!-- Made by `python3 cli/manual.py knobs > docs/knobs.md`. Edit shim/report/*.def. -->"
    yield from ("", "# Knobs", "", _VALUES, "", _FILE_NAMES, "")
    yield "`cgshim knobs` shows the values in force. `cgshim run` takes each knob as an option too:"
    yield from ("`--max-nodes 64` sets `CGSHIM_MAX_NODES=64`.", "")
    yield from (_markdown_row("Knob", "Default", "Values", "Meaning"), "|---|---|---|---|")
    for knob in knobs().values():
        allowed = "a file name, or off" if knob.kind == "file" else knob.allowed
        yield _markdown_row(knob.name, knob.default or "unset", allowed, knob.help)
    yield from ("", "## Why a launch was not replayed", "")
    yield from ("The stats and the summary count every such launch under one of these.", "")
    yield from (_markdown_row("Reason", "Meaning", "What to do"), "|---|---|---|")
    for reason in reasons().values():
        yield _markdown_row(f"`{reason.key}`", reason.meaning, reason.remedy)


def _roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" + re.sub("`(.+?)`", r"\\fB\1\\fR", " ".join(text.split()))


def _term(name: str, meaning: str) -> Iterator[str]:
    yield from (".TP", rf"\fB{_roff(name)}\fR", _roff(meaning))


def _command(name: str, command: ModuleType) -> Iterator[str]:
    parser = argparse.ArgumentParser(f"cgshim {name}", add_help=False)
    command.configure(parser)
    yield ".SS " + _roff(parser.format_usage().removeprefix("usage: "))
    yield "\n.PP\n".join(map(_roff, str(command.__doc__).split("\n\n")))
    for action in parser._actions:
        if action.option_strings and action.dest not in knobs():
            value = (
                "" if isinstance(action, Switch) else f" {action.metavar or action.dest.upper()}"
            )
            yield from _term(
                ", ".join(action.option_strings) + value, str(action.help).replace("%%", "%")
            )
    yield from (".PP", ".RS 4", ".EX", *map(_roff, command.EXAMPLES), ".EE", ".RE")


def man_page() -> Iterator[str]:
    yield from (f'.TH CGSHIM 1 "" "cgshim {layout().version}"', ".nh", ".ad l", ".SH NAME")
    yield r"cgshim \- replay an unmodified CUDA program's launches as CUDA graphs"
    yield from (".SH SYNOPSIS", _roff("`cgshim` COMMAND [options]"), ".br")
    yield from (_roff("`LD_PRELOAD=$(cgshim path)` PROGRAM"), ".SH DESCRIPTION")
    yield _roff(
        "`libcgshim.so` holds a program's kernel launches for a moment and replays those that "
        "repeat as CUDA graphs, with the same results. The `cgshim` command runs programs under "
        "it and explains what it did. `run`, `compare` and `demo` take each variable under "
        "ENVIRONMENT as an option too: `--max-nodes 64` sets CGSHIM_MAX_NODES=64. An on/off option "
        "stands alone, or takes a value such as `on`, `false` or `1`."
    )
    yield ".SH COMMANDS"
    for name, command in COMMANDS.items():
        yield from _command(name, command)
    yield from (".SH ENVIRONMENT", _roff(_VALUES), ".PP", _roff(_FILE_NAMES))
    for knob in knobs().values():
        default = f" Default: {knob.default}." if knob.default else ""
        yield from _term(knob.name, f"{knob.help} Takes {knob.allowed}.{default}")
    yield ".SH EXIT STATUS"
    for name, meaning in _EXIT_STATUS.items():
        yield from _term(name, meaning)
    yield from (".SH SEE ALSO", _roff("`ld.so`(8), `nvidia-smi`(1), and docs/ in the source."))


if __name__ == "__main__":
    pages = {"knobs": knobs_page, "man": man_page}
    if len(sys.argv) != 2 or sys.argv[1] not in pages:
        sys.exit(__doc__)
    print("\n".join(pages[sys.argv[1]]()))
