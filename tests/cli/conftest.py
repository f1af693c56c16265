"""Fixtures: the command with and without a built library, and a scratch folder to run in."""

import shutil
import signal
import sys

import pytest
from support import ROOT, Command, execute

# A few tests call the command's modules directly.
sys.path.insert(0, str(ROOT / "cli"))

_NOT_SOURCE = ("build", "build-*", "dist", ".*", "__pycache__")


@pytest.fixture(scope="session", autouse=True)
def _signals_as_in_the_foreground():
    """Under `&` or nohup these are ignored, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def _outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A copy of the working tree, as a repository of its own, so that tests can build in it."""
    copy = tmp_path_factory.mktemp("source") / "cgshim"

    def not_source(folder, names):
        ignored = shutil.ignore_patterns(*_NOT_SOURCE)(folder, names)
        return ignored - {"build"} if folder.endswith("scripts") else ignored

    shutil.copytree(ROOT, copy, ignore=not_source)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "-m", "Copy")):
        execute("git", "-C", copy, *identity, *step)
    if (ROOT / ".deps").exists():
        (copy / ".deps").symlink_to(ROOT / ".deps")
    return copy


@pytest.fixture(scope="session")
def built(source):
    execute("meson", "setup", "-Doptimization=0", "-Ddebug=false", source / "build", source)
    execute("meson", "compile", "-C", source / "build")
    return source


@pytest.fixture(scope="session")
def cgshim(built):
    return Command(built)


@pytest.fixture(scope="session")
def report():
    """`cgshim report`, which needs no build."""
    return lambda *words, **options: Command(ROOT)("report", *words, **options)
