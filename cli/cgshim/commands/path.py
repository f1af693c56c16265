"""Print the path of libcgshim.so."""

from __future__ import annotations

import argparse
import shlex

from cgshim.layout import LIBRARY_NAME, layout
from cgshim.preload import loader_would_split
from cgshim.terminal import say

EXAMPLES = ("LD_PRELOAD=$(cgshim path) python train.py",)


def configure(_parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def main(_arguments: argparse.Namespace) -> int:
    library = layout().require(layout().library)
    print(library)
    if loader_would_split(library):
        say(
            "the loader would split this path, so LD_PRELOAD cannot take it. Use `cgshim run`, "
            f"or preload a link: ln -s {shlex.quote(str(library))} ~/{LIBRARY_NAME}"
        )
        return 1
    return 0
