"""Builds the environment of a run with or without the library."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from cgshim.errors import UserError
from cgshim.layout import LIBRARY_NAME, layout


def loader_would_split(path: Path) -> bool:
    """The loader has no quoting: it splits its lists at these, and expands $LIB and the like."""
    return any(character in str(path) for character in " :;$")


def other_preloads(environment: Mapping[str, str]) -> list[str]:
    entries = re.split("[ :]", environment.get("LD_PRELOAD", ""))
    return [entry for entry in entries if entry and Path(entry).name != LIBRARY_NAME]


def without_library(environment: Mapping[str, str]) -> dict[str, str]:
    result = {**environment, "LD_PRELOAD": ":".join(other_preloads(environment))}
    if not result["LD_PRELOAD"]:
        del result["LD_PRELOAD"]
    return result


def with_library(environment: Mapping[str, str], scratch: Path) -> dict[str, str]:
    # Ours goes last: a sanitizer's runtime insists on being first.
    entries = [*other_preloads(environment), str(_loadable(layout().library, scratch))]
    return {**environment, "LD_PRELOAD": ":".join(entries)}


def with_simulated_driver(environment: Mapping[str, str], scratch: Path) -> dict[str, str]:
    folder = _loadable(layout().simulated_driver, scratch).parent
    entries = filter(None, (str(folder), environment.get("LD_LIBRARY_PATH")))
    return {**environment, "LD_LIBRARY_PATH": ":".join(entries)}


def _loadable(library: Path, scratch: Path) -> Path:
    """A name for one of our libraries that the loader will take whole."""
    if not loader_would_split(layout().require(library)):
        return library
    if loader_would_split(scratch):
        raise UserError(
            f"the loader would split the path '{library}', and that of the temporary folder too. "
            "Move cgshim, or set TMPDIR, to a folder with no space, ':', ';' or '$' in its path."
        )
    link = Path(tempfile.mkdtemp(dir=scratch)) / library.name
    link.symlink_to(library)
    return link
