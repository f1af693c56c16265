"""Jobs on the simulated driver under each launcher, on this machine alone.

Open MPI and MPICH are the real ones. torchrun and srun are stood in for by a shell that sets their
variables and binds as they do. scripts/test-clusters builds the programs and runs this.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build"))
PROGRAMS = BUILD / "tests/cluster"
CPUS = sorted(os.sched_getaffinity(0))

# Takes the count of ranks, whether each gets a core to itself, and words to go before the program.
Launcher = Callable[[int, bool, Sequence[str]], list[str]]


def open_mpi(ranks: int, bound: bool, wrapper: Sequence[str]) -> list[str]:
    local = "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo --host localhost"
    cores = "hwthread:overload-allowed --use-hwthread-cpus" if bound else "none"
    options = f"--allow-run-as-root --oversubscribe {local} --bind-to {cores} -n {ranks}"
    return ["mpirun.openmpi", *options.split(), *wrapper, str(PROGRAMS / "rank_ompi")]


def mpich(ranks: int, bound: bool, wrapper: Sequence[str]) -> list[str]:
    cores = "user:" + ",".join(map(str, CPUS[:ranks])) if bound else "none"
    options = f"-launcher fork -hosts localhost -genv UCX_TLS self,sm -bind-to {cores} -n {ranks}"
    return ["mpirun.mpich", *options.split(), *wrapper, str(PROGRAMS / "rank_mpich")]


def stand_in(variables: str) -> Launcher:
    def command(ranks: int, bound: bool, wrapper: Sequence[str]) -> list[str]:
        program = shlex.join([*wrapper, str(PROGRAMS / "rank")])
        starts = [
            f"{variables.format(rank=rank, ranks=ranks)} "
            f"{f'taskset -c {CPUS[rank % len(CPUS)]}' if bound else ''} {program} &"
            for rank in range(ranks)
        ]
        return ["sh", "-c", " ".join([*starts, "wait"])]

    return command


# This node is the second of two, and the outer launcher's variables must lose.
SRUN = "SLURM_NODEID=1 SLURM_TASKS_PER_NODE='9(x2)' SLURM_STEP_TASKS_PER_NODE=7,{ranks}"
LAUNCHERS = {
    "open_mpi": open_mpi,
    "mpich": mpich,
    "srun": stand_in(f"{SRUN} SLURM_PROCID={{rank}}"),
    "torchrun": stand_in("SLURM_PROCID=5 RANK={rank} LOCAL_WORLD_SIZE={ranks}"),
}
each_launcher = pytest.mark.parametrize("launcher", LAUNCHERS.values(), ids=LAUNCHERS)


@pytest.fixture(autouse=True)
def _outside_the_checkout(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def run_job(command: Sequence[str], settings: Mapping[str, str]) -> list[dict[str, Any]]:
    """What each rank printed. No variable of ours or of an outer job reaches it."""
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": os.getcwd(),
        "LD_LIBRARY_PATH": str(BUILD / "tests/sim"),
        **settings,
    }
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def under_library(**knobs: str) -> dict[str, str]:
    """The launcher gets the preload too. On a busy machine, the deadlines would cut batches."""
    knobs = {"MODE": "graph", "MAX_HOLD_US": "10000000", "MAX_AGE_US": "10000000", **knobs}
    named = {f"CGSHIM_{name}": value for name, value in knobs.items()}
    return {"LD_PRELOAD": str(BUILD / "libcgshim.so"), **named}


def results(ranks: Sequence[Mapping[str, Any]]) -> list[tuple[int, int]]:
    return sorted((rank["mpi_rank"], rank["hash"]) for rank in ranks)


@each_launcher
def test_ranks_replay_with_the_same_bits_into_files_of_their_own(launcher: Launcher) -> None:
    command = launcher(2, False, [])
    ranks = run_job(command, under_library(STATS="%r.json", LOG_FILE="%r.log", LOG="info"))
    assert results(ranks) == results(run_job(command, {}))
    assert sorted(path.name for path in Path().glob("*.json")) == ["0.json", "1.json"]
    for number in range(2):
        stats = json.loads(Path(f"{number}.json").read_text())
        log = Path(f"{number}.log").read_text()
        (rank,) = (rank for rank in ranks if rank["pid"] == stats["pid"])
        assert stats["rank"] == str(number)
        assert launcher not in (open_mpi, mpich) or rank["mpi_rank"] == number
        assert stats["replayed"] > 0.8 * stats["launches"]
        assert re.search(rf"^cgshim\[\S+:{rank['pid']} rank {number}\] ", log, re.MULTILINE)
        assert "warning" not in log
        assert ("by our thread" in log) == bool(rank["has_spare"])


@pytest.mark.parametrize("launcher", [open_mpi, mpich])
def test_ranks_that_are_given_one_file_name_keep_a_file_each(launcher: Launcher) -> None:
    ranks = run_job(launcher(2, False, []), under_library(STATS="stats.json"))
    writers = [json.loads(path.read_text())["pid"] for path in Path().glob("stats*.json")]
    assert sorted(writers) == sorted(rank["pid"] for rank in ranks)


# The second wrapper stays alive between the launcher and the rank, as `cgshim run` does.
@each_launcher
@pytest.mark.parametrize("wrapper", [[], ["timeout", "300"]], ids=["direct", "wrapped"])
def test_a_rank_keeps_a_core_that_it_is_bound_to(launcher: Launcher, wrapper: list[str]) -> None:
    ranks = run_job(launcher(2, True, wrapper), {})
    expected = {"local_ranks": 2, "mask": 1, "cores": min(1, len(CPUS) // 2), "has_spare": 0}
    assert [{key: rank[key] for key in expected} for rank in ranks] == [expected] * 2


@each_launcher
@pytest.mark.parametrize("count", [1, 2])
def test_unbound_ranks_share_the_cores(launcher: Launcher, count: int) -> None:
    ranks = run_job(launcher(count, False, []), {})
    expected = {"local_ranks": count, "mask": len(CPUS), "cores": len(CPUS) // count}
    assert [{key: rank[key] for key in expected} for rank in ranks] == [expected] * count


def test_a_mask_that_was_set_outside_the_launcher_is_all_there_is() -> None:
    ranks = run_job(["taskset", "-c", str(CPUS[0]), *LAUNCHERS["torchrun"](2, False, [])], {})
    assert [rank["cores"] for rank in ranks] == [0, 0]
