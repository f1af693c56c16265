"""Findings in programs that have no graphs of their own."""

from typing import Any

from conftest import Runner
from test_audit import ALLOCATORS, own_frame


@ALLOCATORS
def test_temporaries_are_no_finding(run: Runner, allocator: Any) -> None:
    outcome = run("steady_training", **allocator)
    assert [step["launches"] for step in outcome.events("step_found")] == [38]
    assert outcome.events("static_mismatch") == []
    assert outcome.done.stdout == run("steady_training", LD_PRELOAD="", **allocator).done.stdout


def test_a_mismatch_names_both_tensors(run: Runner) -> None:
    outcome = run("reloaded_weight")
    (found,) = outcome.events("static_mismatch")
    assert found["cause"] == "freed"
    for age in ("old", "new"):
        tensor = found[f"{age}_allocation"]
        assert (tensor["size"], own_frame(tensor["allocated"])["line"]) == (
            1024,
            outcome.marked(age),
        )


def test_two_misaligned_among_hundreds_are_found_though_the_kernel_changes(run: Runner) -> None:
    outcome = run("two_among_hundreds", SIM_SKIP_KERNELS="1")
    assert [
        (
            found["cause"],
            found["new_align"],
            own_frame(found["new_allocation"]["allocated"])["line"],
        )
        for found in outcome.events("static_mismatch")
    ] == [("misaligned", 4, outcome.marked("first")), ("misaligned", 8, outcome.marked("second"))]


@ALLOCATORS
def test_a_view_in_a_large_segment_runs_on_a_copy(run: Runner, allocator: Any) -> None:
    plain = {"LD_PRELOAD": "", **allocator}
    assert "error 716" in run("misaligned_view", status=1, **plain).done.stderr
    outcome = run("misaligned_view", CGSHIM_REALIGN="copy", **allocator)
    assert outcome.done.stdout == run("misaligned_view", ALIGNED="1", **plain).done.stdout
    assert outcome.events("summary")[0]["stats"]["realigned"] == 60
    assert {found["action"] for found in outcome.events("static_mismatch")} == {"copied"}
    assert "CGSHIM_REALIGN" not in outcome.report()


def test_what_prevents_a_capture_is_listed_by_line(run: Runner) -> None:
    outcome = run("not_ready_for_capture")
    listed = outcome.events("step_obstacles")[-1]["obstacles"]
    assert {(each["kind"], own_frame(each)["line"]) for each in listed} == {
        ("input", outcome.marked("input")),
        ("input", outcome.marked("upload")),
        ("upload", outcome.marked("upload")),
        ("sync", outcome.marked("sync")),
        ("sync", outcome.marked("end")),
    }
    assert "x.item()  # sync" in outcome.report()


def test_an_opaque_pool_is_not_called_well(run: Runner) -> None:
    report = run("opaque_pool").report()
    assert "2 pointers could not be tied to a tensor" in report
    assert "Nothing needs attention" not in report
