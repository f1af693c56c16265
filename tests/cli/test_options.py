"""Options and knobs, as people type them."""

import os
from pathlib import Path

import pytest
from support import execute

from cgshim.commands import options
from cgshim.commands.switches import Switch
from cgshim.knobs import knobs
from cgshim.main import make_parser


def parse(line):
    return make_parser().parse_args(line.split())


def switches():
    """Every option of every command that takes no value or an optional one."""
    (commands,) = make_parser()._subparsers._group_actions
    return [
        (name, action)
        for name, parser in commands.choices.items()
        for action in parser._actions
        if action.option_strings and action.nargs in (0, "?") and action.dest != "help"
    ]


def test_every_switch_takes_every_spelling_or_none():
    operands = {"run": "-- python x", "compare": "python x", "report": "python"}
    spellings = {"": True, " true": True, "=ON": True, " 1": True, " Off": False, "=no": False}
    assert len(switches()) > 10
    for command, action in switches():
        assert isinstance(action, Switch)
        for option in action.option_strings:
            for spelling, meaning in spellings.items():
                parsed = parse(f"{command} {option}{spelling} {operands.get(command, '')}")
                assert getattr(parsed, action.dest) == (meaning != option.startswith("--no-"))
                if command in ("run", "compare"):
                    assert options.program(parsed) == ["python", "x"]


@pytest.mark.parametrize(
    ("line", "program", "nvtx"),
    [
        ("--nvtx true", "true", "on"),
        ("--nvtx -- false x", "false x", "on"),
        ("--nvtx false true", "true", "off"),
        ("--nvtx --mode off sh --nvtx 0", "sh --nvtx 0", "on"),
        ("--nvtx sh -- x", "sh -- x", "on"),
        ("--exclude off --no-nvtx sh", "sh", "off"),
    ],
)
def test_the_program_is_never_taken_for_a_value(line, program, nvtx):
    parsed = parse(f"run {line}")
    assert options.program(parsed) == program.split()
    assert options.environment(parsed)["CGSHIM_NVTX"] == nvtx


def test_a_file_is_never_taken_for_a_value():
    Path("0").touch()
    parsed = parse("report --all 0 1")
    assert (parsed.all, parsed.files) == (True, ["0", "1"])
    assert parse("demo --simulate 0").simulate is False


def test_options_may_come_between_files():
    parsed = parse("report a --all b --html page - -- -c")
    assert (parsed.all, parsed.html, parsed.files) == (True, "page", ["a", "b", "-", "-c"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --backtrace ture -- python", "'ture' is not allowed; use on or off"),
        ("run --quiet=2 python", "'2' is not allowed; use on or off"),
        ("run --dump on python", "use off, or a file name such as"),
        ("report a b --html", "--html: expected one argument"),
        ("run --stats - python", "use off, or a file name such as"),
        pytest.param(f"run --trust {'é' * 2048} x", "use at most 4,095 bytes", id="long"),
        ("compare --ignore [[:digit:]]+ python", "not a regular expression of Python's"),
        ("compare --tolerance 1,5 python", "use a number such as 1e-4"),
        ("compare --tolerance nan python", "use a number such as 1e-4"),
        ("compare --tolerance 5 python", "use less than 1"),
    ],
)
def test_a_bad_value_is_named(capsys, line, message):
    with pytest.raises(SystemExit, match="2"):
        parse(line)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("text", ["1e-4", "1E-04", "0.0001", ".0001", "0.01%"])
def test_spellings_of_a_tolerance(text):
    assert parse(f"compare --tolerance {text} x").tolerance == pytest.approx(1e-4)


@pytest.mark.parametrize("word", ["off", "0", " False"])
def test_off_names_no_file(cgshim, word):
    env = {name: word for name, knob in knobs().items() if knob.kind == "file"}
    env |= {**cgshim.simulated, "CGSHIM_LOG": "info"}
    bare = execute(cgshim.example, 5, env=env | {"LD_PRELOAD": str(cgshim.library)})
    assert "nodes per graph launch" in bare.stderr
    assert "of 1,000 launches" in cgshim("run", cgshim.example, 5, env=env).stderr
    assert os.listdir() == []
