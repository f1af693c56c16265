"""`cgshim compare --bisect`, on the simulated driver and on a program that acts out faults."""

import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import LAUNCH, PATIENCE, execute, flat, python

from cgshim.knobs import LONGEST_VALUE

STAND_IN = (sys.executable, "-S", Path(__file__).with_name("stand_in.py"))


def bisect(cgshim, fault, *options, symptom="output", status=1, env=None):
    words = ("compare", "--bisect", *options, "--", *STAND_IN, fault, symptom)
    return cgshim(*words, status=status, env=env)


def mend(done):
    """The variables that a shell has after the printed line."""
    (line,) = re.findall(r"^ +(export .*)", done.stdout, re.MULTILINE)
    lines = execute("sh", "-c", f"{line}; env").stdout.splitlines()
    return dict(line.split("=", 1) for line in lines if line.startswith("CGSHIM_"))


def test_a_planted_fault_is_found_and_the_printed_setting_mends_it(cgshim):
    env = {**cgshim.simulated, "SIM_WRONG_IN_GRAPH": "demo_jacobi"}
    program = ("--", cgshim.example, 20)
    done = cgshim("compare", "--bisect", "--mode=graph", *program, env=env, status=1)
    assert "Cause graphs:" in flat(done.stdout)
    assert "CGSHIM_MODE=direct: the same" in done.stderr
    assert mend(done) == {"CGSHIM_MODE": "graph", "CGSHIM_EXCLUDE": "demo_jacobi"}
    assert "the same in all" in cgshim("compare", *program, env=env | mend(done)).stdout


def test_guilty_kernels_with_awkward_names_in_two_processes(cgshim):
    innocent = [*(f"stir${number}" for number in range(20)), "stir$a,b", "stir$*"]
    ranks = [[*innocent, "twist$[a], b*"], ["twist$it's\\é ", *innocent[:5], "twist$mine"]]
    script = "; ".join(shlex.join(map(str, (*LAUNCH, *names))) for names in ranks)
    # No PTX can have such names, so the kernels' code is unreadable.
    env = {**cgshim.simulated, "SIM_WRONG_IN_GRAPH": "twist", "CGSHIM_TRUST": "*"}
    options = ("--mode=graph", "--exclude=*mine", "--dump=%p.jsonl")
    done = cgshim("compare", "--bisect", *options, "--", "sh", "-c", script, env=env, status=1)
    assert "2 of 25 to exclude: twist$[a], b* twist$it's" in flat(done.stdout)
    assert mend(done)["CGSHIM_EXCLUDE"].startswith("*mine,")
    assert len(list(Path().glob("*.jsonl"))) == 4
    again = cgshim("compare", "--", "sh", "-c", script, env=env | mend(done)).stdout
    assert "the same in all" in again
    assert "launches replayed in" in again


def dump_events(cgshim, *words):
    cgshim("run", "--dump=dump", *words, env=cgshim.simulated)
    return [json.loads(line) for line in Path("dump").read_text().splitlines()]


def test_the_dump_names_each_kernel_once(cgshim):
    events = dump_events(cgshim, "--", *LAUNCH, "stir", "twist", "stir", "fill")
    names = [(event["kernel"], event["symbol"]) for event in events if event["event"] == "kernel"]
    assert names == [("stir", "stir"), ("twist", "twist"), ("fill", "fill")]


def test_kernel_names_leave_room_in_a_small_dump(cgshim):
    names = [f"stir${number:026}" for number in range(2600)]
    events = dump_events(cgshim, "--dump-mb=1", "--mode=observe", "--", *LAUNCH, *names)
    sizes = [len(json.dumps(event)) + 1 for event in events if event["event"] == "kernel"]
    assert sum(sizes) == pytest.approx(1 << 18, rel=0.03)
    assert events[-1]["event"] == "summary"


def test_the_library_takes_the_longest_value_that_the_search_writes(cgshim):
    value = "x" * LONGEST_VALUE
    header, *_ = dump_events(cgshim, f"--exclude={value}", "--", cgshim.example, 1)
    assert header["knobs"]["CGSHIM_EXCLUDE"] == value


CAUSES = {
    "shortcuts": ("shortcuts", "shortcuts", {"SHORTCUTS": "off"}),
    "graphs": ("graphs", "graphs", {"MODE": "direct"}),
    "holding": ("holding", "holding", {"MODE": "observe"}),
    "either": (
        "graphs or shortcuts",
        "graphs and shortcuts",
        {"MODE": "direct", "SHORTCUTS": "off"},
    ),
    "watching": ("loaded and mode != 'off'", "watching the program's calls", {"MODE": "off"}),
    "held kernel": ("holding and held(0)", "holding", {"EXCLUDE": "kernel0"}),
    "two kernels": ("graphs and (held(1) or held(9))", "graphs", {"EXCLUDE": "kernel1,kernel9"}),
    "kernel and shortcuts": (
        "shortcuts or graphs and held(4)",
        "graphs and shortcuts",
        {"EXCLUDE": "kernel4", "SHORTCUTS": "off"},
    ),
    "only under auto": ("graphs and mode == 'auto' and held(5)", "graphs", {"EXCLUDE": "kernel5"}),
    "hidden under auto by a bystander": (
        "graphs and held(5) and (mode == 'graph' or held(2))",
        "graphs",
        {"EXCLUDE": "kernel5"},
    ),
    "unlisted kernel": ("graphs and held(99)", "graphs", {"MODE": "direct"}),
}


@pytest.mark.parametrize("case", CAUSES)
def test_the_cause_and_its_mend(cgshim, case):
    fault, cause, setting = CAUSES[case]
    done = bisect(cgshim, fault)
    assert f"Cause {cause}:" in flat(done.stdout)
    assert mend(done) == {f"CGSHIM_{name}": value for name, value in setting.items()}


def test_the_users_knobs_are_kept_and_never_undone(cgshim):
    env = {"CGSHIM_EXCLUDE": "kernel1,other*", "CGSHIM_WARMUP": "7"}
    done = bisect(cgshim, "holding and (held(1) or held(3))", "--mode=direct", env=env)
    changed = {"CGSHIM_EXCLUDE": "kernel1,other*,kernel3", "CGSHIM_MODE": "direct"}
    assert mend(done) == env | changed
    assert "CGSHIM_MODE=graph" not in done.stderr


def test_aligned_copies_are_tried_first(cgshim):
    assert mend(bisect(cgshim, "copies", "--realign=copy")) == {"CGSHIM_REALIGN": "rebind"}


def test_no_room_beside_the_users_globs(cgshim):
    done = bisect(cgshim, "graphs and held(3)", "--exclude", "x" * (LONGEST_VALUE - 3))
    assert "do not fit in the 4,095 bytes" in flat(done.stdout)
    assert mend(done)["CGSHIM_MODE"] == "direct"


@pytest.mark.parametrize(
    ("symptom", "shown"),
    [
        ("status", "exited with status 7"),
        ("crash", "was killed by signal 9"),
        ("file", "first at result"),
        ("no file", "(not written)"),
    ],
)
def test_other_kinds_of_difference(cgshim, symptom, shown):
    done = bisect(cgshim, "graphs and held(7)", "--file=result", symptom=symptom)
    assert shown in flat(done.stdout)
    assert mend(done) == {"CGSHIM_EXCLUDE": "kernel7"}


def test_a_hang_is_bisected(cgshim):
    done = bisect(cgshim, "shortcuts", "--timeout=1.5", symptom="hang")
    assert "with: hung, and was killed" in flat(done.stdout)
    assert mend(done) == {"CGSHIM_SHORTCUTS": "off"}


def test_the_time_out_follows_the_plain_run_and_ends_grandchildren(cgshim):
    hang = "touch once; setsid sh -c 'sleep 600 & echo $! > pid; wait' & wait"
    script = f'echo out; [ -z "$LD_PRELOAD" ] && exec sleep 0.4; [ -e once ] || {{ {hang}; }}'
    hasty = python(
        "import sys; from cgshim import main; assert main.compare._TIMEOUT_MARGIN == 10;"
        "main.compare._TIMEOUT_MARGIN = 1; sys.exit(main.main())"
    )
    words = ("compare", "--bisect", "--max-runs=1", "--", "sh", "-c", script)
    done = execute(*hasty, *words, env=cgshim.env, status=1)
    plain, hung = map(float, re.findall(r"after ([\d.]+) s", done.stderr)[:2])
    assert 5 * plain + 0.9 < hung < 5 * plain + 9
    state = Path(f"/proc/{Path('pid').read_text().strip()}/status")
    assert not state.exists() or "zombie" in state.read_text()


def test_a_fault_in_one_run_of_three_gets_more_runs(cgshim):
    done = bisect(cgshim, "graphs and held(6) and run % 3 == 1")
    assert mend(done) == {"CGSHIM_EXCLUDE": "kernel6"}
    claim = r"all (\d+) runs were the same .* (\d+) of (\d+) runs differed; .* is <?([\d.]+)%"
    same, differed, runs, chance = map(float, re.search(claim, flat(done.stdout)).groups())
    assert same == done.stderr.count(": CGSHIM_EXCLUDE=kernel6: the same") > 10
    assert differed < runs / 2
    assert chance <= 0.5


def test_a_program_that_differs_from_itself_is_not_bisected(cgshim):
    done = bisect(cgshim, "run == 3", status=3)
    assert "not tried: the program differs from itself" in flat(done.stdout)
    assert "bisect run" not in done.stderr


def test_a_program_that_seldom_differs_from_itself_is_found_out(cgshim):
    done = bisect(cgshim, "run % 7 == 2", status=3)
    assert "stopped: the program differs from itself without cgshim, at line 1" in flat(done.stdout)
    assert "export" not in done.stdout


def test_nothing_to_narrow(cgshim):
    done = bisect(cgshim, "False", status=0)
    assert "no difference to narrow" in done.stdout
    assert Path("runs").read_text() == "...."


def test_a_difference_that_no_setting_mends(cgshim):
    done = bisect(cgshim, "loaded")
    assert "stays with CGSHIM_MODE=off" in flat(done.stdout)
    assert "export" not in done.stdout


def test_too_few_runs_leave_what_was_confirmed(cgshim):
    done = bisect(cgshim, "graphs and held(3)", "--max-runs=16")
    assert len(Path("runs").read_text()) == 4 + 16
    assert "stopped unfinished" in done.stdout
    assert mend(done) == {"CGSHIM_MODE": "direct"}


@pytest.mark.parametrize(
    "option", ["--timeout=0", "--timeout=nan", "--timeout=1e99", "--max-runs=0"]
)
def test_bad_options(cgshim, option):
    assert "is not allowed" in cgshim("compare", option, "true", status=2).stderr


def test_a_signal_stops_the_search(cgshim):
    words = ("compare", "--bisect", "--", *STAND_IN, "graphs and held(3)")
    with cgshim.start(*words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert any("bisect run 1:" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
        assert "DIFFERS" in process.stdout.read()
