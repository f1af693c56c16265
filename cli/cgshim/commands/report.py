"""Read stats and dumps, of one rank or many, and say what matters, worst first.

Files may be gzipped, cut off by a kill, or re-saved by an editor. A line may be 1 MiB long; a
file may be any size. A folder stands for the .json and .jsonl files in it, and - for standard
input. A file that cannot be read is named and left out. The stats of a running job may be read.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from shutil import copyfileobj
from typing import TextIO

from cgshim.commands.switches import Switch
from cgshim.errors import UserError
from cgshim.report.model import load
from cgshim.report.page import page
from cgshim.report.reader import Reader
from cgshim.report.text import report
from cgshim.report.trace import Trace
from cgshim.terminal import say

EXAMPLES = (
    "cgshim report train.jsonl",
    "cgshim report rank*.jsonl --html report.html --trace timeline.json",
)

_ENDINGS = (".json", ".jsonl", ".json.gz", ".jsonl.gz")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="Stats or a dump.")
    parser.add_argument("--html", metavar="FILE", help="Also write one self-contained page.")
    parser.add_argument("--trace", metavar="FILE", help="Also write a timeline for Perfetto.")
    parser.add_argument("--all", action=Switch, help="Print every finding, with full names.")


def main(arguments: argparse.Namespace) -> int:
    targets = _targets(arguments.html, arguments.trace)
    paths = [path for name in arguments.files for path in _expand(name, targets)]
    if both := targets.intersection(map(os.path.realpath, paths)):
        raise UserError(f"{min(both)} is one of the files to read; write to another name")
    refused = set()

    def leave_out(path: str, error: UserError) -> None:
        say(f"{error}; going on without it")
        refused.add(path)

    on_refusal = leave_out if len(paths) > 1 else None
    with ExitStack() as outputs:
        html = arguments.html and outputs.enter_context(_output(arguments.html))
        if arguments.trace:
            trace = Trace(outputs.enter_context(_output(arguments.trace)))
            processes = load(paths, trace.add, on_refusal)
            trace.finish()
        else:
            processes = load(paths, None, on_refusal)
        if not any(process.has_dump for process in processes) and arguments.trace:
            raise UserError("a timeline needs a dump, and these are stats. Set CGSHIM_DUMP.")
        if html:
            html.write(page(processes))
    print("\n".join(report(processes, everything=bool(arguments.all))))
    # A stray file in a folder is no mistake of the user's.
    return 2 if refused.intersection(arguments.files) else 0


def _targets(*names: str | None) -> set[str]:
    targets: set[str] = set()
    for name in (name for name in names if name is not None):
        if name in ("", "-") or os.path.realpath(name) in targets:
            raise UserError(f"cannot write to {name!r}: each output needs a file name of its own")
        if _holds_records(name):
            raise UserError(f"{name} holds stats or a dump; write to another name")
        targets.add(os.path.realpath(name))
    return targets


def _holds_records(path: str) -> bool:
    try:
        return os.path.isfile(path) and any(r.has("version") for r in islice(Reader(path), 1))
    except UserError:
        return False


def _expand(name: str, targets: set[str]) -> list[str]:
    if not os.path.isdir(name):
        return [name]
    found = []
    for path in sorted(path for path in Path(name).iterdir() if path.name.endswith(_ENDINGS)):
        if os.path.realpath(path) in targets:
            continue
        if path.is_file():
            found.append(str(path))
        else:
            say(f"{path}: not a regular file; going on without it")
    if not found:
        raise UserError(f"{name}: this folder has no .json or .jsonl file")
    return found


@contextmanager
def _output(path: str) -> Iterator[TextIO]:
    """Leaves `path` alone until all the input has been read without an error."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as draft:
        yield draft
        draft.seek(0)
        with open(path, "w", encoding="utf-8") as file:
            copyfileobj(draft, file)
    say(f"wrote {path}")
