"""Keeps a report from advising what the user has already done."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from cgshim.report.advice import Advice, advise
from cgshim.report.coverage import blind_spots
from cgshim.report.model import Process

_SETTING = re.compile(r"\b(CGSHIM_\w+)=(\w+)")


def _is_set(name: str, value: str, process: Process) -> bool:
    return {"CGSHIM_MODE": process.mode, **process.knobs}.get(name) == value


def untried(remedy: str, processes: Sequence[Process]) -> str:
    """Without the sentences whose knobs every process had."""

    def is_tried(sentence: str) -> bool:
        settings = _SETTING.findall(sentence)
        return bool(settings) and all(
            _is_set(name, value, process) for name, value in settings for process in processes
        )

    return " ".join(each for each in re.split(r"(?<=\.) ", remedy) if not is_tried(each))


def all_advice(processes: Sequence[Process]) -> list[Advice]:
    """Worst first."""
    return [
        replace(item, remedy=untried(item.remedy, processes))
        for item in (*advise(processes), *blind_spots(processes))
    ]
