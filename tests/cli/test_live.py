"""The stats of processes that are still running, or that never exit cleanly."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import LAUNCH, clean_environment, execute, flat

WORKER = (sys.executable, "-S", Path(__file__).with_name("worker.py"))
LAUNCHES = 90  # of a worker's round


def preloaded(cgshim, **knobs):
    knobs = {f"CGSHIM_{name}": value for name, value in {"STATS": "stats.json", **knobs}.items()}
    return {**cgshim.simulated, "LD_PRELOAD": str(cgshim.library), **knobs}


def read(path="stats.json"):
    return json.loads(Path(path).read_text())


def launch_round(worker, launches):
    """Returns once the file has caught up."""
    print("launch", file=worker.stdin, flush=True)
    assert worker.stdout.readline()
    deadline = time.monotonic() + 60
    while f'"launches": {launches},' not in Path("stats.json").read_text():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def running(cgshim, **knobs):
    env = clean_environment(**preloaded(cgshim, **knobs))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(WORKER, env=env, text=True, **pipes) as worker:
        try:
            launch_round(worker, LAUNCHES)
            yield worker
        finally:
            worker.kill()


@pytest.mark.parametrize("mode", ["auto", "off"])
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL", "_exit"])
def test_an_unclean_end_leaves_the_latest_stats(cgshim, mode, ending):
    with running(cgshim, MODE=mode) as worker:
        launch_round(worker, 2 * LAUNCHES)
        if ending == "_exit":
            print(ending, file=worker.stdin, flush=True)
        else:
            worker.send_signal(signal.Signals[ending])
        assert worker.wait() == (0 if ending == "_exit" else -signal.Signals[ending])
    stats = read()
    assert (stats["launches"], stats["finished"]) == (2 * LAUNCHES, False)
    assert stats["timing"]["step_launches"] == 3
    assert os.listdir() == ["stats.json"]


def test_a_running_job_can_be_reported_on(cgshim):
    with running(cgshim, DUMP="dump.jsonl") as worker:
        text = flat(cgshim("report", ".").stdout)
        assert "a step of 3 launches takes" in text
        assert f"of {LAUNCHES} launches" in text
        assert f"the stats of process {worker.pid} may lack their last second" in text
        worker.communicate()
    assert read()["finished"]
    assert "may lack" not in cgshim("report", ".").stdout


def test_an_idle_process_is_left_asleep_and_has_no_handler_of_ours(cgshim):
    with running(cgshim) as worker:
        tasks = Path(f"/proc/{worker.pid}/task").iterdir()
        (ours,) = (task for task in tasks if (task / "comm").read_text() == "cgshim-stats\n")

        def state():
            lines = (ours / "status").read_text().splitlines()
            return dict(
                line.split(":\t", 1) for line in lines if "ctxt" in line or "SigCgt" in line
            )

        # The last update may still be under way.
        for _ in range(10):
            before = state()
            time.sleep(1.2)  # longer than the thread ever sleeps between updates
            if state() == before:
                break
        assert state() == before
        caught = int(before["SigCgt"], 16)
        assert [n for n in range(1, 32) if caught >> (n - 1) & 1] == [signal.SIGINT]  # Python's


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_workers_of_multiprocessing_that_share_a_name(cgshim, method):
    """They run one after the other, so the second finds the file unlocked."""
    done = execute(*WORKER, method, env=preloaded(cgshim))
    first, second = map(int, done.stdout.split())
    files = {"stats.json": first, f"stats.{second}.json": second}
    assert {name: read(name)["pid"] for name in os.listdir()} == files
    assert [read(name)["launches"] for name in files] == [LAUNCHES, LAUNCHES]
    assert f"this one writes {Path.cwd()}/stats.{second}.json" in done.stderr


def test_a_job_keeps_its_own_files_and_replaces_an_earlier_runs(cgshim):
    env = preloaded(cgshim, DUMP="dump.jsonl")
    for _ in range(2):
        assert execute(*LAUNCH, "stir", env=env).stderr == ""
    assert sorted(os.listdir()) == ["dump.jsonl", "stats.json"]
    execute("sh", "-c", '"$@" stir; "$@" stir twist; :', "sh", *LAUNCH, env=env)
    assert "of 90 launches" in cgshim("report", ".").stdout
    assert len(os.listdir()) == 4


def test_the_summary_leaves_out_another_job_that_has_the_file(cgshim):
    with running(cgshim) as worker:
        words = ("run", "--stats=stats.json", "--", "sh", "-c", "echo; read _")
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with cgshim.start(*words, **pipes) as launcher:
            assert launcher.stdout.readline()
            launch_round(worker, 2 * LAUNCHES)
            assert "no process used CUDA" in launcher.communicate("\n")[1]


def test_the_summary_covers_a_rank_that_was_killed(cgshim):
    killed = "import ctypes, os; ctypes.CDLL('libcuda.so.1').cuInit(0); os.kill(os.getpid(), 9)"
    ranks = ("sh", "-c", '"$@"; "$0" 20', cgshim.example, sys.executable, "-c", killed)
    text = cgshim("run", "--", *ranks, env=cgshim.simulated).stderr
    assert "of 4,000 launches replayed" in text
    assert "may lack their last second: killed" in text
