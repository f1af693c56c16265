"""The search for kernels and its globs, at sizes that real runs would make slow."""

import math
import random

import pytest

from cgshim.bisection import culprits, globs
from cgshim.bisection.evidence import Evidence
from cgshim.bisection.globs import Kernel

TYPES = ("f", "d", "N3c104HalfE", "N3c108BFloat16E", "l", "i", "N3c107complexIfEE")
OPERATIONS = ("add", "mul", "div", "gelu", "softmax", "copy", "norm", "clamp", "where", "sum")


def templates(number, seed=0):
    """Symbols of about 2,000 characters that share long runs, with few readable names."""
    choose = random.Random(seed).choice
    kernels = set()
    while len(kernels) < number:
        operation = choose(OPERATIONS)
        layers = (
            f"NS_{depth}TensorIteratorBaseENKUlvE_clEv" * 9 + f"I{choose(TYPES)}Li{choose('1248')}E"
            for depth in range(6)
        )
        symbol = f"_ZN2at6native{len(operation)}{operation}{''.join(layers)}"
        kernels.add(Kernel(symbol, f"at::native::{operation}<...>"))
    return sorted(kernels)


def search(kernels, guilty, shows=lambda: True):
    """Returns what was found, and every value of CGSHIM_EXCLUDE that was run."""
    values = []

    def differs(setting):
        values.append(value := setting.get("CGSHIM_EXCLUDE", ""))
        return not all(globs.excludes(value, kernel) for kernel in guilty) and shows()

    evidence = Evidence(differs, [True])
    evidence.measure(20)
    return culprits.find(culprits.Suspects(kernels, ""), evidence), values


def test_three_among_thousands_of_long_names():
    kernels = templates(4000)
    guilty = [kernels[17], kernels[2500], kernels[3999]]
    found, values = search(kernels, guilty)
    assert found == guilty
    assert len(values) <= 3 * (2 * math.log2(len(kernels)) + 6)
    assert max(map(len, values)) <= globs.LONGEST_VALUE
    assert [kernel for kernel in kernels if globs.excludes(values[-1], kernel)] == guilty


AWKWARD = sorted(
    [
        *(
            Kernel(name, name)
            for name in ("a", "ab", "a*", "a?", "a[b]", "a\\", "a\\b", "a]", "a-")
        ),
        *(
            Kernel(name, name)
            for name in ("f<a,b>", "f<a_c>", "f<a, b>", " f", "f ", "f", "!", "^")
        ),
        Kernel("größe", "größe"),
        Kernel("_Z3addPf", "add"),
        Kernel("_Z3addPd", "add"),
        Kernel("_Z5gatherv", "gather"),
    ]
)


@pytest.mark.parametrize("kernels", [AWKWARD, templates(40)], ids=["awkward", "long"])
def test_globs_take_in_the_chosen_kernels_and_no_others(kernels):
    def matched(written):
        value = globs.join(list(written))
        return [kernel for kernel in kernels if globs.excludes(value, kernel)]

    for index, kernel in enumerate(kernels):
        assert matched(globs.naming([kernel], kernels)) == [kernel]
        assert matched(globs.covering(kernels[: index + 1], kernels)) == kernels[: index + 1]


def test_a_readable_name_is_used_only_if_it_is_the_kernels_own():
    chosen = [Kernel("_Z5gatherv", "gather"), Kernel("_Z3addPf", "add")]
    assert list(globs.naming(chosen, AWKWARD)) == ["gather", "_Z3addPf"]


def test_every_pair_is_found():
    kernels = [Kernel(name, name) for name in "abcdefg"]
    for index, first in enumerate(kernels):
        for second in kernels[index + 1 :]:
            assert search(kernels, [first, second])[0] == [first, second]


def test_wrong_steps_under_a_rare_fault_are_taken_back():
    kernels = [Kernel(f"k{number:03}", f"k{number:03}") for number in range(200)]
    right = 0
    for seed in range(100):
        chance = random.Random(seed)
        guilty = sorted(chance.sample(kernels, 2))
        right += search(kernels, guilty, lambda c=chance: c.random() < 0.3)[0] == guilty
    assert right >= 95


def test_the_chance_of_luck_follows_how_often_runs_differed():
    always, seldom = Evidence(bool, [True] * 4), Evidence(bool, [True, False, False, False])
    assert always.luck(2) == pytest.approx(1 / 6 * 2 / 7)
    assert seldom.luck(2) == pytest.approx(4 / 6 * 5 / 7)
    assert always.runs_needed(0.05) == 2
    assert seldom.luck(seldom.runs_needed(0.05) - 1) > 0.05 >= seldom.luck(seldom.runs_needed(0.05))
