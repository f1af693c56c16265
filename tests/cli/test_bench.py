"""The benchmark's own arithmetic, on made-up measurements, and its profiler."""

import itertools
import signal

import pytest
from bench import profiles, programs, results, scale, skipping
from support import execute


class Aging:
    """A program on a host that grows slower with every turn that anybody takes."""

    def __init__(self, turns, slowing_per_step=0.0):
        self.turns = turns
        self.slowing_per_step = slowing_per_step
        self.steps = 0

    def run(self, steps):
        self.steps += steps
        ns = 1000 * 1.002 ** next(self.turns) * (1 + self.slowing_per_step * self.steps)
        return {"launches": self.steps * scale.STEP_LAUNCHES, **dict.fromkeys(scale.TIMES, ns)}

    def finish(self):
        return {}


@pytest.mark.parametrize(("slowing_per_step", "expected"), [(0, 1), (2e-5, 1.18)])
def test_the_scale_test_tells_age_from_drift(slowing_per_step, expected):
    turns = itertools.count()
    yardstick = Aging(turns)
    started = [Aging(turns), Aging(turns), Aging(turns, slowing_per_step), yardstick]
    figures = scale.measure(started, steps=10_000)
    early, late = figures["cgshim"]["marks"]

    assert (early["launches"], late["launches"]) == (1_000_000, 10_000_000)
    assert figures["plain"]["marks"][0]["launches"] == 1_000_000
    assert yardstick.steps == 1000
    assert late["ns"] > 1.1 * early["ns"]
    assert scale.slowing(early, late)[0] == pytest.approx(expected, abs=0.01)


def made_up_heat(**paces):
    """Each process has a pace of its own, on a host that grows slower."""
    return [
        results.Run(name, "plain", False, True, step_seconds=[pace * 1.01**n for n in range(100)])
        for name, listed in paces.items()
        for pace in listed
    ]


def test_the_error_of_a_comparison_is_that_between_processes():
    alike = made_up_heat(default=[1, 1], old=[1.02, 1.02])
    unlike = made_up_heat(default=[0.99, 1.01], old=[1.01, 1.03])
    alone = made_up_heat(default=[1], old=[1.02])

    assert results.speed_against("default", "old", [alike]) == pytest.approx((1.02, 0))
    assert results.speed_against("default", "old", [unlike]) == pytest.approx(
        (1.02, 0.014), abs=0.001
    )
    assert results.speed_against("default", "old", [alone]) is None


def test_the_gain_of_skipping_is_told_from_learning_drift_and_the_closing_sync():
    def made_up_round(number):
        paces = {"make": 1.2, "skip": 2.4 if number < 5 else 1.0, "drop": 0.96}
        seconds = {choice: pace * (1 + number % 5) for choice, pace in paces.items()}
        return {
            choice: {"launching": each, "synced": each * (1 if choice == "drop" else 1.2)}
            for choice, each in seconds.items()
        }

    row = skipping.row("job", [made_up_round(number) for number in range(20)])

    assert row["launching"] == row["synced"] == "1.200 ±0.000"
    assert (row["launching: limit"], row["launching: share"]) == ("1.250 ±0.000", "0.800 ±0.000")
    assert (row["synced: limit"], row["synced: share"]) == ("1.500 ±0.000", "0.400 ±0.000")
    assert row["whole run"].startswith("0.889 ±")


def test_a_profile_leaves_out_a_thread_that_only_waits(tmp_path):
    samples = tmp_path / "samples"
    lines = ["object 0 1000 2000 /nowhere/libcuda.so", "thread 1 900 main", "thread 2 200 events"]
    samples.write_text("\n".join([*lines, *["sample 1 0 1800", "sample 2 1 1800"] * 100]))

    assert "all threads, 100 samples" in profiles.describe("job", samples, most=1)


# The spinning function's table puts its return address where nothing is mapped.
WRONG_TABLES = r"""
void sampler_start(void), sampler_stop(void), spin(long turns);
__asm__("spin: .cfi_startproc; .cfi_def_cfa %rax, 8; xor %eax, %eax;"
        "1: dec %rdi; jnz 1b; ret; .cfi_endproc");
int main(int argc, char **argv)
{
    sampler_start();
    spin(100000000);
    if (argc > 1)
        *(volatile char *)argv[argc] = 0;
    sampler_stop();
}
"""


def test_the_sampler_survives_the_unwinder_and_hides_no_other_fault(tmp_path):
    sampler = programs.program("sampler", tmp_path)
    execute("cc", "-xc", "-", "-xnone", sampler, input=WRONG_TABLES)
    settings = {"SAMPLER_FOLDER": str(tmp_path)}

    assert "could not unwind from ./a.out" in execute("./a.out", env=settings).stderr
    execute("./a.out", "fault", env=settings, status=-signal.SIGSEGV)
