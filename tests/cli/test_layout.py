"""The library's includes go one way, and each struct name means one thing."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# A file includes only its own layer and those before it. The longest prefix decides its layer.
LAYERS = [
    "util/",
    "tracker/",
    "tracker/memory/",
    "tracker/steps/",
    "shim/locks.",
    "shim/report/",
    "shim/image/",
    "shim/state/",
    "shim/guard/",
    "shim/queue/",
    "shim/policy/",
    "shim/graph/",
    "shim/submit/",
    "shim/realign/",
    "shim/diagnose/",
    "shim/interpose/",
    "shim/hooks/",
]

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
STRUCT = re.compile(r"\bstruct\s+(\w+)\s*\{")
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)

SOURCES = {
    path.relative_to(ROOT).as_posix(): COMMENT.sub("", path.read_text())
    for folder in ("util", "tracker", "shim")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".c", ".h", ".S", ".def")
}
INCLUDES = {name: INCLUDE.findall(text) for name, text in SOURCES.items()}


def own_includes():
    return [(name, other) for name in SOURCES for other in INCLUDES[name] if other in SOURCES]


def layer(name):
    prefixes = [prefix for prefix in LAYERS if name.startswith(prefix)]
    assert prefixes, f"{name} is in no layer"
    return LAYERS.index(max(prefixes, key=len))


def reachable(graph, start):
    found, pending = set(), [start]
    while pending:
        new = set(graph.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found


def test_includes_name_their_folder():
    """A header that is found beside its includer would escape the other checks."""
    assert not [
        f"{name} includes {other}"
        for name in SOURCES
        for other in INCLUDES[name]
        if (ROOT / name).parent.joinpath(other).exists()
    ]


def test_a_folder_includes_only_earlier_ones():
    assert not [
        f"{name} includes {other}" for name, other in own_includes() if layer(other) > layer(name)
    ]


@pytest.mark.parametrize(
    ("folder", "header"),
    [
        ("util/", "cuda.h"),
        ("tracker/", "shim/state/driver.h"),
        ("shim/image/", "shim/state/driver.h"),
        ("shim/policy/", "shim/state/driver.h"),
    ],
)
def test_a_folder_does_without(folder, header):
    """Not through another header either."""
    assert not [
        name for name in SOURCES if name.startswith(folder) and header in reachable(INCLUDES, name)
    ]


def test_modules_form_no_cycle():
    """A module is x.c with x.h."""
    uses = defaultdict(set)
    for name, other in own_includes():
        user, used = (file.removesuffix(".c").removesuffix(".h") for file in (name, other))
        if user != used:
            uses[user].add(used)
    assert not [
        f"{user} includes {used}"
        for user in uses
        for used in sorted(uses[user])
        if user in reachable(uses, used)
    ]


def test_no_struct_name_is_defined_twice():
    places = defaultdict(list)
    for name, text in SOURCES.items():
        for struct in STRUCT.findall(text):
            places[struct].append(name)
    assert not {struct: names for struct, names in places.items() if len(names) > 1}
