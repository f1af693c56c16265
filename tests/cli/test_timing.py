"""What the commands say of step times, and the advice that follows from the stats."""

import json
import re
from pathlib import Path

import pytest
from made_up import header, stats, write
from support import LAUNCH, flat

from cgshim import speed
from cgshim.report.timing import Timing
from cgshim.terminal import duration

MS = 1_000_000


def timing(step_ms=12, host=0.8, gpu=0.15, **changes):
    """40 steps of 100 launches, in two windows: one a tenth faster, and one a tenth slower."""
    time_ns = 40 * step_ms * MS
    host_ns, gpu_ns = round(host * time_ns), round(gpu * time_ns)
    return {
        "step_launches": 100,
        "step_ns": step_ms * MS,
        "launches": 4000,
        "time_ns": time_ns,
        "host_ns": host_ns,
        "gpu_ns": gpu_ns,
        "other_ns": time_ns - host_ns - gpu_ns,
        "windows": [{"launches": 2000, "time_ns": time_ns * part // 20} for part in (9, 11)],
        **changes,
    }


def poorly_replayed(direct, **changes):
    return stats(replayed=0, direct=direct, steady={"launches": 5000, "replayed": 0}, **changes)


def test_the_summary_the_report_and_the_page_lead_with_the_step(cgshim):
    write("made-up", stats(timing=timing(), graph_launches=400, graph_nodes=9500))
    lead = [
        "a step of 100 launches takes 12.0 ms (10.8 ms to 13.2 ms)",
        "bound by the host: 80% on the host, 15% waiting for the GPU, 5% in other waits",
        "95.0% of 10,000 launches replayed in 22 graphs (100% in the steady state), "
        "at 23.8 nodes per graph launch",
    ]
    summary = cgshim("run", "--stats=stats.json", "--", "cp", "made-up", "stats.json").stderr
    assert summary.splitlines()[:3] == [f"cgshim: {line}" for line in lead]
    assert cgshim("report", "made-up", "--html", "page").stdout.splitlines()[1:4] == lead
    assert re.search(r'class="tiles"><div class="tile"><b>12.0 ms</b>', Path("page").read_text())


def test_each_rank_has_its_step_and_the_first_stands_for_the_job(report):
    files = [
        write("1", stats(rank="1", timing=timing(13, host=0.1, gpu=0.8))),
        write("0", stats(rank="0", timing=timing())),
        write("2", stats(rank="2")),
    ]
    text = flat(report(*files).stdout)
    assert "a step of 100 launches takes 12.0 ms" in text
    for row in ("0 node1 12.0 ms the host", "1 node1 13.0 ms the GPU", "2 node1 ? ?"):
        assert f"rank {row} 10,000" in text


def test_without_a_step_the_time_is_a_launchs(report):
    aimless = stats(timing=timing(step_launches=None, step_ns=None, windows=None))
    assert "no step repeats; a launch comes every 120 µs\n" in report(write("s", aimless)).stdout


@pytest.mark.parametrize(
    ("direct", "advice"),
    [
        ({"slower": 9000, "warmup": 1000}, None),
        ({"slower": 4000, "warmup": 6000}, "Run longer, or lower CGSHIM_WARMUP."),
    ],
)
def test_advice_follows_the_largest_cause(report, direct, advice):
    text = report(write("stats", poorly_replayed(direct))).stdout
    assert re.findall("-> (.*)", text) == ([advice] if advice else [])


def test_a_job_that_waits_for_its_data_is_not_told_to_turn_knobs(report):
    waiting = poorly_replayed({"deadline": 10000}, timing=timing(host=0.2, gpu=0.1))
    text = report(write("stats", waiting)).stdout
    assert "bound by other waits" in text
    assert "look at data loading" in text
    assert "CGSHIM_MAX_HOLD_US" not in text


def test_a_host_that_fills_the_queue_is_not_what_bounds_the_job(report):
    held_back = timing(host=0.7, gpu=0.3, full_queue_ns=120 * MS)
    assert "bound by the GPU: 70% on the host" in report(write("a", stats(timing=held_back))).stdout


def test_paths_are_counted_one_way_throughout_the_page(report):
    branches = [{"id": i, "parent": 0, "visits": n} for i, n in enumerate((30, 9, 1), 1)]
    paths = {"event": "paths", "nodes": [{"id": 0, "parent": None, "visits": 40}, *branches]}
    step = {"event": "step_pieces", "launches": 1, "pieces": []}
    report(write("dump", header(), step, paths), "--html", "page")
    told = re.findall(r"Steps t(?:ook|ake) ([^.<]*)", Path("page").read_text())
    assert told == 2 * ["2 different paths, and 1 more only once"]


@pytest.mark.parametrize(
    ("nanoseconds", "text"),
    [(0.2, "0 ns"), (999.6, "1.00 µs"), (12_345_678, "12.3 ms"), (4321e9, "4,320 s")],
)
def test_durations(nanoseconds, text):
    assert duration(nanoseconds) == text


@pytest.mark.parametrize(
    ("paces", "verdict"),
    [
        ((50, 51, 49, 50), "2.00x faster: 500 ns saved in each step of 10 launches"),
        ((125, 124, 126, 125), "slower, at 0.80x: 250 ns lost in each step of 10 launches"),
        ((80, 115, 85, 110), "no clear difference: 1.03x is within the noise"),
        ((100, 100, 100, 200), "no clear difference: 0.80x is within the noise"),
    ],
)
def test_a_difference_must_show_in_most_windows(paces, verdict):
    def run(windows):
        return Timing(10, len(windows), sum(windows), (1, 0, 0), 0, windows)

    assert next(speed.of_step(run((100, 101, 99, 100)), run(paces))).startswith(verdict)


def test_compare_gives_the_step_both_ways_beside_the_whole_process(cgshim):
    write("off", stats(timing=timing(24)))
    write("on", stats(timing=timing(12, host=0.3, gpu=0.7)))
    target = '"$(echo "$CGSHIM_STATS" | sed s/%h-%p/x-1/)"'
    script = f'echo out; [ -z "$LD_PRELOAD" ] || cp "${{CGSHIM_MODE:-on}}" {target}'
    text = flat(cgshim("compare", "--", "sh", "-c", script).stdout)
    assert (
        "Step 2.00x faster: 12.0 ms saved in each step of 100 launches "
        "without: 24.0 ms (21.6 ms to 26.4 ms), bound by the host "
        "with: 12.0 ms (10.8 ms to 13.2 ms), bound by the GPU Speed "
    ) in text
    assert "for the whole process" in text


def test_compare_times_a_real_program_and_leaves_the_users_stats_to_the_run_with_cgshim(cgshim):
    words = ("compare", "--stats=stats.json", "--", *LAUNCH, "stir", "twist")
    done = cgshim(*words, env=cgshim.simulated)
    assert "in each step of 2 launches without:" in flat(done.stdout)
    assert "the same in all 4 runs" in done.stdout
    assert json.loads(Path("stats.json").read_text())["mode"] == "auto"
