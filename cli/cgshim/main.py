"""Parses the command line, runs one command, and turns failures into messages."""

from __future__ import annotations

import argparse
import io
import os
import signal
import sys
import textwrap
from collections.abc import Sequence

from cgshim import child
from cgshim.commands import compare, demo, doctor, knobs, path, report, run
from cgshim.commands.switches import Parser
from cgshim.errors import UserError
from cgshim.layout import layout
from cgshim.terminal import say
from cgshim.trial import Interrupted

COMMANDS = {
    "run": run,
    "compare": compare,
    "report": report,
    "doctor": doctor,
    "demo": demo,
    "knobs": knobs,
    "path": path,
}


def _examples(lines: Sequence[str]) -> str:
    return "examples:\n" + textwrap.indent("\n".join(lines), "  ")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cgshim",
        description="Replay an unmodified CUDA program's launches as CUDA graphs.",
        epilog=_examples([command.EXAMPLES[0] for command in COMMANDS.values()]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"cgshim {layout().version}")
    subparsers = parser.add_subparsers(
        dest="command", title="commands", metavar="COMMAND", parser_class=Parser
    )
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=str(command.__doc__).splitlines()[0],
            description=command.__doc__,
            epilog=_examples(command.EXAMPLES),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.configure(subparser)
    return parser


def _dispatch() -> int:
    """Returns an exit status, or minus the signal to die of."""
    parser = make_parser()
    arguments = parser.parse_args()
    if arguments.command is None:
        parser.print_help()
        return 2
    try:
        status: int = COMMANDS[arguments.command].main(arguments)
        print(end="", flush=True)
    except UserError as error:
        say(str(error))
        return error.status
    except BrokenPipeError:
        return -signal.SIGPIPE
    except OSError as error:
        file = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        say(f"{file}{error.strerror or error}")
        return 2
    except KeyboardInterrupt:
        return -signal.SIGINT
    except Interrupted as interruption:
        return -interruption.number
    return status


def main() -> int:
    sys.stdout = sys.stdout or io.StringIO()  # None if it is closed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = _dispatch()
    if status < 0:
        child.die_of(-status)
        return 128 - status  # the first process of a container cannot kill itself
    return status
