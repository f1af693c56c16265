"""Lines, from each real interpreter."""

import pytest
from conftest import DEPS, Runner
from test_audit import own_frame, the_finding

KNOWN = pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
UNKNOWN = pytest.mark.parametrize("python", ["3.9", "3.14t"])


@KNOWN
def test_the_four_lines_are_named(run: Runner, python: str) -> None:
    outcome = run("rebound_input", python)
    frames = the_finding(outcome)["captured"]["frames"]
    assert [frame["function"] for frame in frames] == [
        *("call", "launch", "mix_", "mix"),
        *("rebound_input", "<module>"),
    ]
    assert outcome.events("coverage")[-1]["python"].startswith(python + ".")


@KNOWN
def test_every_kind_of_frame_is_read(run: Runner, python: str) -> None:
    outcome = run("stack_shapes", python)
    found = [own_frame(each["allocation"]["allocated"]) for each in outcome.events("stale_pointer")]
    assert [(frame["file"].rpartition("/")[2], frame["line"]) for frame in found] == [
        *(
            ("programs.py", outcome.marked(word))
            for word in ("generator", "comprehension", "callback")
        ),
        *((f"célula-{number}-細胞🙂.py", number + 1) for number in (1, 2, 3)),
        *(("<string>", number + 1) for number in (1, 2, 3)),
        ("programs.py", outcome.marked("recursion")),
    ]


@KNOWN
def test_backward_is_named_by_the_line_that_began_it(run: Runner, python: str) -> None:
    assert the_finding(run("allocated_in_backward", python))["allocation"]["allocated"][
        "in_backward"
    ]


@KNOWN
def test_threads_forks_and_exit_are_survived(run: Runner, python: str) -> None:
    outcome = run("threads_forks_and_exit", python, PYTHONMALLOC="debug")
    assert outcome.done.stdout == "7\n"
    assert outcome.events("coverage")[-1]["blocks"]["pytorch"] == 10_004


def test_the_frame_inside_a_threads_state_is_not_followed(run: Runner) -> None:
    assert the_finding(run("base_frame_overwritten", "3.15"))["size"] == 1024


@UNKNOWN
def test_an_unknown_interpreter_loses_the_lines_and_says_so(run: Runner, python: str) -> None:
    outcome = run("rebound_input", python)
    (found,) = outcome.events("stale_pointer")
    assert found["size"] == 1024
    assert found["captured"] is None
    assert f"cannot read the frames of this Python {python.rstrip('t')}." in outcome.report()


@UNKNOWN
def test_an_unknown_interpreter_never_has_torch_compile_refused(run: Runner, python: str) -> None:
    assert run("compiled", python, CGSHIM_AUDIT="error").done.stdout


def test_nor_does_one_that_is_loaded_with_dlopen(run: Runner) -> None:
    home = DEPS / "python3.12"
    library = str(home / "lib/libpython3.12.so")
    outcome = run("compiled", LIBPYTHON=library, PYTHONHOME=str(home), CGSHIM_AUDIT="error")
    assert {found["certainty"] for found in outcome.events("stale_pointer")} == {"possible"}
    assert "cannot read the frames of this Python (loaded with dlopen)" in outcome.report()
