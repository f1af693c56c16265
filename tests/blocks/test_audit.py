"""The audit, under PyTorch's real allocator and CuPy's real pool."""

from typing import Any

import pytest
from conftest import RUNTIMES, Run, Runner

EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
ALLOCATORS = pytest.mark.parametrize(
    "allocator",
    [{"torch": release, **setting} for release in RUNTIMES for setting in ({}, EXPANDABLE)],
    ids=lambda allocator: " ".join(allocator.values()),
)
BUGS = {
    "rebound_input": ("certain", 1024),
    "replaced_weight": ("certain", 1024),
    "mask_in_a_struct": ("likely", 1024),
    "view_of_a_workspace": ("certain", 4096),
    "copy_source": ("certain", 1024),
    "copy_target": ("certain", 1024),
    "freed_in_the_capture": ("certain", 1024),
    "freed_after_many_syncs": ("certain", 1024),
    "cache_emptied": ("certain", 1 << 25),
    "dropped_gradient": ("possible", 1024),
}
SOUND = ["static_input", "forward_and_backward", "shared_pool", "dead_word_in_a_struct"]
SOUND += ["compiled", "host_kept"]
SOUND_BUT_ODD = ["word_between_blocks", "compiled_with_unused_word", "pool_in_a_tensor"]


def own_frame(stack: dict[str, Any]) -> Any:
    return next(frame for frame in stack["frames"] if not frame.get("library"))


def the_finding(outcome: Run) -> dict[str, Any]:
    """There is exactly one, and it names the four marked lines."""
    (found,) = outcome.events("stale_pointer")
    stacks = {**found["allocation"], **found}
    for word in ("allocated", "captured", "freed", "replayed"):
        frame = own_frame(stacks[word])
        assert frame["file"].endswith("/programs.py")
        assert (word, frame["line"]) == (word, outcome.marked(word))
    return found


@ALLOCATORS
@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_one_finding_with_its_lines(run: Runner, bug: str, allocator: Any) -> None:
    found = the_finding(run(bug, **allocator))
    assert (found["certainty"], found["size"]) == BUGS[bug]
    assert found["allocation"]["pool"] == "pytorch"


@pytest.mark.parametrize("bug", BUGS)
def test_with_no_knobs_a_bug_is_one_warning(run: Runner, bug: str) -> None:
    outcome = run(bug, CGSHIM_DUMP="")
    (warning,) = outcome.done.stderr.splitlines()
    assert f"captured at programs.py:{outcome.marked('captured')};" in warning
    assert "CGSHIM_DUMP=FILE" in warning


@pytest.mark.parametrize("bug", BUGS)
def test_only_a_possible_bug_is_not_refused(run: Runner, bug: str) -> None:
    is_refused = BUGS[bug][0] != "possible"
    outcome = run(bug, status=int(is_refused), CGSHIM_DUMP="", CGSHIM_AUDIT="error")
    assert ("error 1 from cuGraphLaunch" in outcome.done.stderr) == is_refused


@ALLOCATORS
@pytest.mark.parametrize("program", SOUND)
def test_a_sound_program_gives_no_alarm(run: Runner, program: str, allocator: Any) -> None:
    outcome = run(program, CGSHIM_AUDIT="error", **allocator)
    assert outcome.done.stderr == ""
    assert outcome.events("stale_pointer") == []
    assert all(graph["launches"] and graph["pointers"] for graph in outcome.events("program_graph"))
    assert outcome.done.stdout == run(program, LD_PRELOAD="", **allocator).done.stdout != ""


@pytest.mark.parametrize("program", SOUND + SOUND_BUT_ODD)
def test_nor_does_it_with_no_knobs(run: Runner, program: str) -> None:
    assert run(program, CGSHIM_DUMP="").done.stderr == ""


def test_only_torch_compile_may_use_its_freed_blocks(run: Runner) -> None:
    assert "certain" in [
        each["certainty"] for each in run("compiled_by_hand").events("stale_pointer")
    ]


def test_a_word_that_may_be_padding_is_not_refused(run: Runner) -> None:
    (found,) = run("word_in_the_middle_of_a_tensor", CGSHIM_AUDIT="error").events("stale_pointer")
    assert (found["certainty"], found["action"]) == ("possible", "launched")


def test_the_present_owner_is_named(run: Runner) -> None:
    outcome = run("replaced_weight")
    found = the_finding(outcome)
    assert found["cause"] == "reallocated"
    assert own_frame(found["now"]["allocated"])["line"] == outcome.marked("owner")


def test_a_free_is_remembered_however_many_follow(run: Runner) -> None:
    the_finding(run("freed_long_ago", SIM_SKIP_KERNELS="1"))


@pytest.mark.parametrize(
    ("bug", "certainty", "status"),
    [("host_overwritten", "possible", 0), ("host_unmapped", "certain", 1)],
)
def test_a_copy_from_pageable_memory(run: Runner, bug: str, certainty: str, status: int) -> None:
    outcome = run(bug, status=status, CGSHIM_AUDIT="error")
    (found,) = outcome.events("stale_pointer")
    assert (found["cause"], found["certainty"], found["size"]) == ("pageable", certainty, 1024)
    assert own_frame(found["captured"])["line"] == outcome.marked("captured")


def test_cupy_reports_its_blocks(run: Runner) -> None:
    outcome = run("cupy_pool", python="")
    found = the_finding(outcome)
    assert found["allocation"]["pool"] == "cupy"
    assert own_frame(found["now"]["allocated"])["line"] == outcome.marked("owner")
    assert len(outcome.done.stderr.splitlines()) == 1


def test_cupy_reports_from_other_threads(run: Runner) -> None:
    assert the_finding(run("cupy_pool_on_a_thread", python=""))["allocation"]["pool"] == "cupy"


def test_with_no_knobs_cupys_pool_is_followed_from_the_first_capture(run: Runner) -> None:
    outcome = run("cupy_pool", python="", CGSHIM_DUMP="")
    (warning,) = outcome.done.stderr.splitlines()
    assert "warning: stale pointer" in warning
    assert f"captured at programs.py:{outcome.marked('captured')};" in warning
    assert run("cupy_pool_kept", python="", CGSHIM_DUMP="").done.stderr == ""


@pytest.mark.parametrize("torch", RUNTIMES)
@pytest.mark.parametrize("mode", ["auto", "off"])
def test_pytorchs_profiler_still_hears_of_blocks(run: Runner, torch: str, mode: str) -> None:
    assert run("profiled", torch=torch, CGSHIM_MODE=mode).done.stdout == "4096\n"


@pytest.mark.parametrize("dump", [{}, {"CGSHIM_DUMP": ""}], ids=["dump", "no knobs"])
def test_memory_is_flat_over_ten_million_allocations(run: Runner, dump: Any) -> None:
    peaks = list(map(int, run("churn", **dump).done.stdout.split()))
    assert len(peaks) == 10
    assert peaks[-1] - peaks[0] < 2048


def test_blocks_cost_less_than_the_allocator_itself(run: Runner) -> None:
    """With -s it prints the figures of docs/mismatches.md."""
    settings: list[Any] = [{"LD_PRELOAD": ""}, {"CGSHIM_DUMP": ""}, {}]
    plain, no_knobs, dump = (
        min(int(run("timed", **each).done.stdout) for _ in range(2)) for each in settings
    )
    print(f"plain: {plain} ns; no knobs: +{no_knobs - plain} ns; dump: +{dump - plain} ns")
    assert no_knobs < 2 * plain
