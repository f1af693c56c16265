"""`cgshim compare` tells the same from the different, and both from the unknowable."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from support import PATIENCE, execute, flat

from cgshim import child
from cgshim.tolerance import Tolerance
from cgshim.trial import run_trial

SHIMMED = '[ -n "$LD_PRELOAD" ]'


def compare(cgshim, script, *options, status=0):
    return flat(cgshim("compare", *options, "--", "sh", "-c", script, status=status).stdout)


def test_the_example_is_the_same_and_is_replayed(cgshim):
    done = cgshim("compare", "--mode=graph", "--", cgshim.example, 50, env=cgshim.simulated)
    assert "the same in all 4 runs" in done.stdout
    assert "launches replayed in" in done.stdout
    assert "run 2 of 2 with cgshim" in done.stderr


def test_a_kernel_that_is_wrong_in_a_graph_is_noticed_and_can_be_excluded(cgshim):
    words = ("compare", "--mode=graph", "--", cgshim.example, 20)
    env = {**cgshim.simulated, "SIM_WRONG_IN_GRAPH": "demo_jacobi"}
    assert "DIFFERS under cgshim" in cgshim(*words, env=env, status=1).stdout
    assert "the same in all" in cgshim(*words, env={**env, "CGSHIM_EXCLUDE": "*jacobi"}).stdout


def test_a_difference_is_shown(cgshim):
    text = compare(cgshim, f"echo start; {SHIMMED} && echo loss 2 || echo loss 1", status=1)
    assert "DIFFERS under cgshim, first at line 2: without: loss 1 with: loss 2" in text


def test_missing_output_and_a_failure_are_differences(cgshim):
    assert "(no more output)" in compare(cgshim, f"echo a; {SHIMMED} || echo b", status=1)
    assert "exited with status 1" in compare(cgshim, f"echo $$; ! {SHIMMED}", status=1)


def test_a_program_that_differs_from_itself_is_not_blamed_on_us(cgshim):
    script = "echo loss 1; echo took $$ ms"
    assert "differs from itself without cgshim, in 1 of 2" in compare(cgshim, script, status=3)
    assert "the same" in compare(cgshim, script, "--ignore", r"\d+ ms")


def test_numbers_may_differ_within_a_tolerance(cgshim):
    script = f"echo step 1 loss 2.5000$$; {SHIMMED} && echo 1.001 > out || echo 1.0 > out"
    assert "Try --tolerance " in compare(cgshim, script, status=3)
    assert "the same in all 4 runs, within the tolerance" in compare(
        cgshim, script, "--tolerance=1%", "--file=out"
    )
    assert "DIFFERS under cgshim, first at out, line 1: without: 1.0 with: 1.001" in compare(
        cgshim, script, "--abs-tolerance=1e-4", "--file=out", status=1
    )


@pytest.mark.parametrize(
    ("first", "second", "agree"),
    [
        ("loss=0.50000, lr=1e-3.", "loss=0.50004, lr=0.00100001.", True),
        ("[ 0.0000 1.5    ]", "[-0.0000 1.50001]", True),
        ("sum 1", "sum 0.99999", True),
        ("1.00001ms", "1.00002ms", True),
        ("5e-7", "-4e-7", True),
        ("0.5000", "0.5002", False),
        ("token 100000", "token 100001", False),
        ("loss 0.5", "loss nan", False),
        ("loss 1e999", "loss 2e999", False),
        ("loss 0.5", "gain 0.5", False),
        ("0.5", "0.5 0.5", False),
        ("hash 100000e1f3", "hash 100001e1f3", False),
        ("v1.00001.3", "v1.00002.3", False),
    ],
)
def test_what_a_tolerance_allows(first, second, agree):
    assert Tolerance(relative=1e-4, absolute=1e-6).allows(first, second) == agree


def test_a_long_run_tells_of_its_progress(monkeypatch, capfd):
    monkeypatch.setattr(child, "_FIRST_PROGRESS", 0.05)
    # It goes on until its progress has been shown.
    shown = f"/proc/{os.getpid()}/fd/2"
    script = rf"printf '1/9\r2/9\r' >&2; until grep -q 2/9 {shown}; do sleep 0.02; done"
    trial = run_trial(["sh", "-c", script], os.environ, Path(), timeout=60, name="run 1")
    assert trial.status == 0
    assert re.search(r"cgshim: run 1: \d+ s so far \| 2/9\n", capfd.readouterr().err)


def test_silence_proves_nothing(cgshim):
    assert "printed nothing" in compare(cgshim, "true", status=3)


def test_files_and_input(cgshim):
    Path("in").write_text("data")
    assert "the same" in compare(cgshim, "cat > out", "--file=out", "--input=in")
    assert Path("out").read_text() == "data"
    assert "first at out" in compare(cgshim, 'echo "$LD_PRELOAD" > out', "--file=out", status=1)
    assert "did not write out" in cgshim("compare", "--file=out", "true", status=2).stderr


def test_the_speed_up_is_plain_time_over_ours(cgshim):
    text = compare(cgshim, f"{SHIMMED} || sleep 0.7; echo done")
    assert float(re.search(r"([\d.]+)x", text)[1]) > 1.5


def test_a_program_that_fails_by_itself(cgshim):
    done = cgshim("compare", "--", "sh", "-c", "echo no data >&2; exit 4", status=2)
    assert "| no data" in done.stderr
    assert "fails without cgshim" in done.stderr


def test_a_signal_stops_the_whole_comparison(cgshim):
    with cgshim.start("compare", "sleep", 100, stderr=subprocess.PIPE) as process:
        assert "run 1 of 2" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
        assert process.stderr.read() == ""


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_every_run_gets_input_that_came_through_a_pipe(cgshim, name):
    assert "the same in all" in cgshim("compare", "--input", name, "cat", input="data").stdout


def test_ignored_text_is_left_out_of_files_too(cgshim):
    script = "echo loss 1 in $$ ms > log"
    assert "the same in all" in compare(cgshim, script, "--file=log", r"--ignore=\d+ ms")


def test_a_file_that_keeps_its_old_date_was_still_written(cgshim):
    Path("in").write_text("data")
    assert "the same in all" in compare(cgshim, "sleep 0.02; cp -p in out", "--file=out")


def test_a_time_out_that_the_plain_run_exceeds_is_no_difference(cgshim):
    done = cgshim("compare", "--timeout=0.02", "sleep", 0.1, status=2)
    assert "longer than --timeout" in done.stderr


def test_closed_streams_leave_the_exit_status_alone(cgshim):
    def closed(words, status):
        shell = ("sh", "-c", '"$@" <&- >&-', "sh")
        return execute(*shell, *cgshim.words, *words, env=cgshim.env, status=status).stderr

    assert "Traceback" not in closed(("compare", "echo", "out"), 0)
    assert "standard input: " in closed(("report", "-"), 2)
