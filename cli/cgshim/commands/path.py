"""Print the path of libcgshim.so, or the folder of cgshim.h."""

from __future__ import annotations

import argparse
import shlex

from cgshim.commands.switches import Switch
from cgshim.layout import LIBRARY_NAME, layout
from cgshim.preload import loader_would_split
from cgshim.terminal import say

EXAMPLES = ("LD_PRELOAD=$(cgshim path) python train.py", 'cc -I"$(cgshim path --include)" main.c')


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--include", action=Switch, help="Print the folder that holds cgshim.h.")


def main(arguments: argparse.Namespace) -> int:
    if arguments.include:
        print(layout().require(layout().header).parent)
        return 0
    library = layout().require(layout().library)
    print(library)
    if loader_would_split(library):
        say(
            "the loader would split this path, so LD_PRELOAD cannot take it. Use `cgshim run`, "
            f"or preload a link: ln -s {shlex.quote(str(library))} ~/{LIBRARY_NAME}"
        )
        return 1
    return 0
