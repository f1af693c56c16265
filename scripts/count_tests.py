#!/usr/bin/env python3
"""Add up the test cases in Meson's JSON log and pytest's JUnit report, and fail if any failed."""

from __future__ import annotations

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

MESON_OUTCOMES = {"OK": "passed", "SKIP": "skipped"}


def tap_outcomes(output: str) -> Iterator[str]:
    for line in re.findall(r"^(?:not )?ok .*", output, re.MULTILINE):
        if "# SKIP" in line:
            yield "skipped"
        elif line.startswith("ok"):
            yield "passed"
        else:
            print(line)  # Meson shows only the end of a long log.
            yield "failed"


def meson_outcomes(log: Path) -> Iterator[str]:
    """A Criterion program counts as its cases, and any other program as one."""
    for line in log.read_text(encoding="utf-8").splitlines():
        program = json.loads(line)
        cases = list(tap_outcomes(f"{program.get('stdout')}\n{program.get('stderr')}"))
        overall = MESON_OUTCOMES.get(program["result"], "failed")
        yield from cases
        if not cases or (overall == "failed" and "failed" not in cases):
            yield overall


def junit_outcomes(report: Path) -> Iterator[str]:
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            yield "failed"
        else:
            yield "skipped" if "skipped" in tags else "passed"


def main() -> int:
    counts: Counter[str] = Counter()
    for path in map(Path, sys.argv[1:]):
        if not path.exists():
            print(f"a test runner left no {path}")
            counts["failed"] += 1
        else:
            counts.update(junit_outcomes(path) if path.suffix == ".xml" else meson_outcomes(path))
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 0 if counts["passed"] and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
