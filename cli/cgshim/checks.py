"""What `cgshim doctor` looks at."""

from __future__ import annotations

import json
import os
import platform
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cgshim import child
from cgshim.errors import UserError
from cgshim.example import run_example
from cgshim.gather import unwritable
from cgshim.knobs import given, knobs, mistake
from cgshim.layout import PACKAGE, layout
from cgshim.preload import loader_would_split, other_preloads, without_library
from cgshim.report.model import total
from cgshim.terminal import count, percent

GLIBC_FLOOR = (2, 34)
_MACHINES = ("x86_64", "aarch64")
_DRIVER_FLOOR = 12040
_PROBE_SECONDS = 60
_REPLAY_STEPS = 100


class Check(NamedTuple):
    status: str  # ok, warn or fail
    name: str
    found: str
    remedy: str | None = None


def run_checks(environment: Mapping[str, str]) -> Iterator[Check]:
    yield _system()
    yield _library()
    driver = _probe(environment)
    yield _driver(driver)
    if "version" in driver:
        yield _gpus(driver)
    yield _cores()
    yield from _preloads(environment)
    yield _blocking(environment)
    yield from _knobs(environment)
    yield _replay(environment)


def _system() -> Check:
    name, version = platform.libc_ver()
    found = f"{platform.machine()}, {name or 'no glibc'} {version}"
    release = tuple(int(part) for part in version.split(".")[:2] if part.isdigit())
    if platform.machine() not in _MACHINES or name != "glibc" or release < GLIBC_FLOOR:
        floor = ".".join(map(str, GLIBC_FLOOR))
        remedy = f"Use x86-64 or aarch64 Linux with glibc {floor} or later."
        return Check("fail", "system", found, remedy)
    return Check("ok", "system", found)


def _library() -> Check:
    library = layout().library
    if not library.is_file():
        return Check("fail", "library", f"{library} is missing", layout().remedy)
    if loader_would_split(library):
        remedy = "Use `cgshim run`, which preloads a link to it, or install to a plainer path."
        return Check("warn", "library", f"the loader would split '{library}'", remedy)
    return Check("ok", "library", f"cgshim {layout().version}, {library}")


def _probe(environment: Mapping[str, str]) -> dict[str, Any]:
    try:
        done = subprocess.run(
            [sys.executable, "-I", str(PACKAGE / "probe.py")],
            env=without_library(environment),
            capture_output=True,
            timeout=_PROBE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return {"error": f"the driver did not answer in {_PROBE_SECONDS} s"}
    if done.returncode != 0:
        return {"error": f"a process that loaded the driver {child.describe(done.returncode)}"}
    return dict(json.loads(done.stdout.splitlines()[-1]))


def _cuda(version: int) -> str:
    return f"CUDA {version // 1000}.{version % 1000 // 10}"


def _driver(driver: Mapping[str, Any]) -> Check:
    if "version" not in driver:
        remedy = "Install the NVIDIA driver and try nvidia-smi; start a container with --gpus all."
        return Check("fail", "driver", driver["error"], remedy)
    if driver["version"] < _DRIVER_FLOOR:
        found = f"{_cuda(driver['version'])}: programs run as they would without cgshim"
        return Check("fail", "driver", found, f"Upgrade it to {_cuda(_DRIVER_FLOOR)} or later.")
    return Check("ok", "driver", _cuda(driver["version"]))


def _gpus(driver: Mapping[str, Any]) -> Check:
    names = Counter(driver.get("devices", ()))
    if not names:
        found = f"none usable ({driver.get('error', 'the driver lists no device')})"
        return Check("fail", "GPU", found, "Check nvidia-smi and CUDA_VISIBLE_DEVICES.")
    return Check("ok", "GPU", ", ".join(f"{number} x {name}" for name, number in names.items()))


def _cores() -> Check:
    cores = len(os.sched_getaffinity(0))
    found = f"{count(cores, 'core')} in the affinity mask"
    if cores < 2:
        return Check("warn", "cores", found, "Give each process a second core to submit from.")
    return Check("ok", "cores", found)


def _preloads(environment: Mapping[str, str]) -> Iterator[Check]:
    entries = other_preloads(environment)
    system_list = Path("/etc/ld.so.preload")
    if os.access(system_list, os.R_OK):
        entries += other_preloads({"LD_PRELOAD": " ".join(system_list.read_text().split())})
    if not entries:
        yield Check("ok", "preloads", "no others")
    yield from map(_preload, entries)


def _preload(entry: str) -> Check:
    if "/" not in entry:
        return Check("ok", "preloads", f"{entry} is kept (found by the loader, so not inspected)")
    try:
        contents = Path(entry).read_bytes()
    except OSError as error:
        remedy = "Mend LD_PRELOAD. The loader splits it at spaces and colons."
        return Check("warn", "preloads", f"{entry}: {error.strerror}", remedy)
    if b"cuLaunchKernel" in contents or b"cuGetProcAddress" in contents:
        remedy = "See whether the replay check passes; if not, use one of the two at a time."
        return Check("warn", "preloads", f"{entry} seems to hook the CUDA driver too", remedy)
    return Check("ok", "preloads", f"{entry} is kept")


def _blocking(environment: Mapping[str, str]) -> Check:
    value = environment.get("CUDA_LAUNCH_BLOCKING", "").strip()
    if not value.strip(" 0"):
        return Check("ok", "launches", "CUDA_LAUNCH_BLOCKING is off")
    found = f"CUDA_LAUNCH_BLOCKING={value}: nothing is held or replayed"
    return Check("fail", "launches", found, "Unset CUDA_LAUNCH_BLOCKING.")


def _knobs(environment: Mapping[str, str]) -> Iterator[Check]:
    settings = given(environment)
    if not settings:
        yield Check("ok", "knobs", "all at their defaults")
    for name, value in settings.items():
        if problem := mistake(name, value):
            yield Check("fail", "knobs", problem, "Mend or unset it; `cgshim knobs` lists them.")
        elif knobs()[name].kind == "file" and (problem := unwritable(value.strip())):
            yield Check("fail", "knobs", f"{name}: {problem}", "Name a file that you can write.")
        elif name == "CGSHIM_MODE" and knobs()[name].parse(value) not in ("auto", "graph"):
            yield Check("warn", "knobs", f"{name}={value} builds no graphs", f"Unset {name}.")
        else:
            yield Check("ok", "knobs", f"{name}={value}")


def _replay(environment: Mapping[str, str]) -> Check:
    """Sets the user's knobs aside: they are checked apart, and their files must not be written."""
    clean = {name: value for name, value in environment.items() if name not in given(environment)}
    remedy = "Mend the lines above; then `cgshim demo --log info` says more."
    try:
        outcome = run_example({**clean, "CGSHIM_MODE": "graph"}, _REPLAY_STEPS, simulate=False)
    except UserError as error:
        return Check("fail", "replay", str(error), remedy)
    stats = total(outcome.processes)
    where = "the simulated driver" if outcome.simulated else outcome.plain.device
    if not outcome.same:
        remedy = "Do not use cgshim here, and report this with the output of `cgshim doctor`."
        return Check("fail", "replay", f"the results differ on {where}", remedy)
    if not stats.replayed:
        why = [*(p.stats.pass_through for p in outcome.processes if p.stats), *outcome.log]
        found = ": ".join([f"nothing was replayed on {where}", *filter(None, why)][:2])
        return Check("fail", "replay", found, remedy)
    share = f"{percent(stats.replayed, stats.launches)} of {count(stats.launches, 'launch')}"
    return Check("ok", "replay", f"{share} replayed on {where}, with the same results")
