"""`cgshim run` stays out of the program's way."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from made_up import kept_out, stats, write
from support import PATIENCE, Command, clean_environment, execute, python

# Prints each signal as it comes. SIGTERM is forwarded after all the others, and ends it.
LISTENER = python(
    """
import os, signal, sys
wanted = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(os.getpid(), sys.stdin.isatty(), flush=True)
while (number := signal.sigtimedwait(wanted, 120).si_signo) != signal.SIGTERM:
    print(signal.Signals(number).name, flush=True)
sys.exit(7)
"""
)


def wait_until_asleep(pid):
    """Until the launcher has dealt with every signal so far."""
    deadline = time.monotonic() + 60
    asleep = 0
    while asleep < 10:
        assert time.monotonic() < deadline
        status = Path(f"/proc/{pid}/status").read_text()
        asleep = asleep + 1 if "State:\tS" in status else 0
        time.sleep(0.01)


@pytest.fixture
def listening(cgshim):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "start_new_session": True}
    with cgshim.start("run", "--", *LISTENER, **options) as process:
        assert process.stdout.readline()
        yield process
        process.kill()


def test_output_and_results_are_the_programs_own(cgshim):
    plain = execute(cgshim.example, 50, env=cgshim.simulated)
    done = cgshim("run", "--mode", " Graph", "--", cgshim.example, 50, env=cgshim.simulated)
    assert done.stdout == plain.stdout
    assert "launches replayed in" in done.stderr
    assert "warmup: the sequence had not repeated" in done.stderr
    assert os.listdir() == []


def test_the_summary_says_what_to_try(cgshim):
    done = cgshim("run", "--mode=direct", cgshim.example, 20, env=cgshim.simulated)
    assert "cgshim: 0% of" in done.stderr
    assert "try: Unset CGSHIM_MODE." in done.stderr


@pytest.mark.parametrize("options", [(), ("--stats", "r%q{RANK}.json"), ("--stats", "same.json")])
def test_the_summary_covers_every_rank_and_no_earlier_run(cgshim, options):
    cgshim("run", "--stats=r9.json", "--", cgshim.example, 50, env=cgshim.simulated)
    launches = json.loads(Path("r9.json").read_text())["launches"]
    ranks = 'cd /; RANK=0 "$0" 50 & RANK=1 "$0" 50; wait'
    done = cgshim("run", *options, "--", "sh", "-c", ranks, cgshim.example, env=cgshim.simulated)
    assert f"of {2 * launches:,} launches" in done.stderr


def test_the_summary_names_the_busiest_kernels_kept_out(cgshim):
    write("made-up", stats(kept_out=[kept_out(f"scan{n}", launches=9 - n) for n in range(5)]))
    text = cgshim("run", "--stats=stats.json", "--", "cp", "made-up", "stats.json").stderr
    named = [f"cgshim:   scan{n} (excluded, {9 - n} launches)\n" for n in range(3)]
    assert "".join(named) + "cgshim:   and 2 more" in text


def test_a_program_built_with_address_sanitizer_runs_and_is_still_checked(cgshim):
    Path("main.c").write_text(
        "int cuInit(unsigned); void *malloc(unsigned long);"
        "int main(void) { return cuInit(0) || ((volatile char *)malloc(1))[1]; }"
    )
    execute("cc", "-fsanitize=address", "main.c", cgshim.driver, "-o", "main")
    text = cgshim("run", "./main", env=cgshim.simulated, status=1).stderr
    assert "heap-buffer-overflow" in text
    assert "cgshim: no kernel was launched" in text


def test_a_program_that_fails_to_start_is_not_said_to_use_no_cuda(cgshim):
    text = cgshim("run", "false", status=1).stderr
    assert "the program exited with status 1 before it started CUDA" in text
    assert "no process used CUDA" not in text


def test_it_points_to_the_dump(cgshim):
    done = cgshim("run", "--dump", "d.jsonl", "--", cgshim.example, 20, env=cgshim.simulated)
    assert f"cgshim report {Path('d.jsonl').resolve()}" in done.stderr


def test_an_unwritable_file_is_named_and_the_program_runs(cgshim):
    done = cgshim("run", "--stats=absent/s.json", cgshim.example, 20, env=cgshim.simulated)
    assert "CGSHIM_STATS: the folder absent does not exist" in done.stderr
    assert "launches replayed" in done.stderr


def test_stats_that_could_not_be_written_are_not_taken_for_no_cuda(cgshim):
    done = cgshim("run", "--stats=%r/s.json", cgshim.example, 1, env=cgshim.simulated)
    assert "cgshim: no stats: either they could not be written to" in done.stderr


def test_a_working_folder_that_is_gone(cgshim):
    shell = ("sh", "-c", 'mkdir gone; cd gone; rmdir ../gone; "$@"', "sh")
    done = execute(*shell, *cgshim.words, "run", "-q", "echo", "out", env=cgshim.env)
    assert (done.stdout, done.stderr) == ("out\n", "")


def test_arguments_input_and_descriptors_reach_the_program(cgshim):
    with open("extra", "w") as extra:
        script = f'cat; echo "$@" > /proc/self/fd/{extra.fileno()}; exit 42'
        words = ("sh", "-c", script, "sh", "--", "--help")
        done = cgshim("run", "-q", "--", *words, input="in", pass_fds=[extra.fileno()], status=42)
    assert (done.stdout, done.stderr, Path("extra").read_text()) == ("in", "", "-- --help\n")


def test_the_signal_mask_and_dispositions_are_inherited(cgshim):
    show = ("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
    under = execute("nohup", *cgshim.words, "run", "--", *show, env=cgshim.env)
    assert under.stdout == execute("nohup", *show).stdout


def test_only_the_preload_and_the_stats_file_are_added_to_the_environment(cgshim):
    bare = ("env", "-i", f"PYTHONPATH={cgshim.env['PYTHONPATH']}")
    lines = execute(*bare, *cgshim.words, "run", "/usr/bin/env").stdout.splitlines()
    assert {line.split("=")[0] for line in lines} == {"PYTHONPATH", "LD_PRELOAD", "CGSHIM_STATS"}


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_nowhere_to_print_the_summary(cgshim, redirection):
    words = (*cgshim.words, "run", "--", "sh", "-c", "echo out; exit 5")
    done = execute("sh", "-c", f'"$@" {redirection}', "sh", *words, env=cgshim.env, status=5)
    assert done.stdout == "out\n"


def test_other_preloads_stay_first_and_ours_is_added_once(cgshim):
    preloads = {"LD_PRELOAD": f"libm.so.6 {cgshim.library}:libdl.so.2"}
    done = cgshim("run", "--", "printenv", "LD_PRELOAD", env=preloads)
    assert done.stdout == f"libm.so.6:libdl.so.2:{cgshim.library}\n"
    assert "no process used CUDA" in done.stderr


@pytest.mark.parametrize("name", ["SIGSEGV", "SIGINT", "SIGPIPE", "SIGKILL"])
def test_death_by_a_signal_is_passed_on(cgshim, name):
    done = cgshim("run", "--", "sh", "-c", f"kill -{name[3:]} $$", status=-signal.Signals[name])
    assert "was killed by signal" in done.stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_exactly_once(listening, send):
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1):
        wait_until_asleep(listening.pid)
        send(listening.pid, number)
        assert listening.stdout.readline() == f"{number.name}\n"
    listening.terminate()
    assert listening.stdout.read() == ""
    assert listening.wait(PATIENCE) == 7


def test_the_program_does_not_outlive_a_killed_launcher(listening):
    listening.kill()
    assert select.select([listening.stdout], [], [], 60)[0]
    assert listening.stdout.read() == ""


def test_a_terminal_and_its_ctrl_c_belong_to_the_program(cgshim):
    pid, terminal = pty.fork()
    if pid == 0:
        words = [*cgshim.words, "run", "-q", "--", *LISTENER]
        os.execve(words[0], words, clean_environment(**cgshim.env))
    with open(terminal, "r+b", buffering=0) as screen:
        assert b"True" in screen.readline()
        screen.write(b"\x03")
        assert b"SIGINT" in screen.readline()
        os.kill(pid, signal.SIGTERM)
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7


def test_a_program_that_cannot_run(cgshim):
    Path("data").touch()
    assert "cannot run absent" in cgshim("run", "--", "absent", status=127).stderr
    assert "Permission denied" in cgshim("run", "--", "./data", status=126).stderr
    assert "name a program" in cgshim("run", "--", status=2).stderr


@pytest.mark.parametrize(
    ("program", "status", "hint"),
    [
        ("RANK=0", 127, "put `env` before"),
        ("echo out", 127, "without quotes"),
        ("bare", 127, "write ./bare"),
        ("./bare", 126, "name its interpreter"),
        ("./crlf", 127, "Windows line ending"),
    ],
)
def test_why_a_program_cannot_run(cgshim, program, status, hint):
    for name, text in {"bare": b"echo out\n", "crlf": b"#!/bin/sh\r\necho out\r\n"}.items():
        Path(name).write_bytes(text)
        Path(name).chmod(0o755)
    assert hint in cgshim("run", program, status=status).stderr


def test_a_bad_option_says_what_is_allowed(cgshim):
    assert "use auto, graph," in cgshim("run", "--mode=fast", "true", status=2).stderr
    assert "use 1 to 1024" in cgshim("run", "--max-nodes=8x", "true", status=2).stderr


@pytest.mark.parametrize("folder", ["my tools", "a;b"])
def test_a_path_that_the_loader_would_split(built, tmp_path, folder):
    moved = Command(shutil.copytree(built, tmp_path / folder, symlinks=True))
    assert "would split" in moved("path", status=1).stderr
    assert "launches replayed in" in moved("demo", "--steps=50", "--mode=graph").stdout
    done = moved("run", "true", env={"TMPDIR": str(tmp_path / folder)}, status=2)
    assert "would split" in done.stderr
