"""Every install route leaves something that does the main job, far from the checkout."""

import json
import platform
import re
import sys
import zipfile
from pathlib import Path

import pytest
from support import execute

GLIBC_FLOOR = (2, 34)


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    execute(source / "scripts/wheel", folder)
    (only,) = folder.iterdir()
    return only


def pip_install(*words):
    execute(sys.executable, "-m", "venv", "environment")
    # The wheel shows that optimised code works; the other routes need not wait for the optimiser.
    execute("environment/bin/pip", "install", *words, env={"CFLAGS": "-O0"})
    return Path("environment").resolve()


def assert_does_the_main_job(prefix):
    command = prefix / "bin/cgshim"
    assert re.fullmatch(r"cgshim \d[\d.]+\n", execute(command, "--version").stdout)
    assert "match, bit for bit" in execute(command, "demo", "--dump=dump.jsonl").stdout
    execute(command, "report", "dump.jsonl", "--html", "page.html")

    library = Path(execute(command, "path").stdout.strip())
    assert prefix in library.parents
    (driver,) = prefix.rglob("libcuda.so.1")
    assert driver == library.parent / "cgshim/sim/libcuda.so.1", (
        "it must stay out of any search path"
    )

    example = library.parent / "cgshim/demo"
    plain = {"LD_LIBRARY_PATH": str(driver.parent)}
    preloaded = {"LD_PRELOAD": str(library), "CGSHIM_MODE": "graph", "CGSHIM_STATS": "stats.json"}
    assert execute(example, env=plain | preloaded).stdout == execute(example, env=plain).stdout
    stats = json.loads(Path("stats.json").read_text())
    assert stats["replayed"] > 0.8 * stats["launches"]

    include = Path(execute(command, "path", "--include").stdout.strip())
    assert prefix in include.parents
    Path("main.c").write_text(
        "#include <cgshim.h>\n"
        "int main(void) { cgshim_pause(); cgshim_resume(); return cgshim_get_api()->version; }"
    )
    execute("cc", "-I", include, "main.c", "-o", "main")
    execute("./main", status=0)
    execute("./main", env=preloaded, status=1)


def test_meson_install(built, tmp_path):
    execute("meson", "install", "-C", built / "build", "--no-rebuild", "--destdir", tmp_path)
    prefix = (tmp_path / "usr/local").rename(tmp_path / "moved")
    assert_does_the_main_job(prefix)
    assert ".SH ENVIRONMENT" in (prefix / "share/man/man1/cgshim.1").read_text()


def test_pip_from_a_git_url(source):
    """pip clones it, and goes on as with a checkout, which `scripts/wheel` also gives it."""
    assert_does_the_main_job(pip_install(f"git+{source.as_uri()}"))


def test_pip_from_the_wheel_with_no_network(wheel):
    assert_does_the_main_job(pip_install("--no-index", wheel))


def test_one_wheel_serves_every_python_down_to_the_glibc_floor(wheel):
    tag = "manylinux_{}_{}_{}".format(*GLIBC_FLOOR, platform.machine())
    assert wheel.name.endswith(f"-py3-none-{tag}.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall()
    binaries = [p for p in Path().rglob("*") if p.is_file() and p.read_bytes()[:4] == b"\x7fELF"]
    assert {path.name for path in binaries} == {"libcgshim.so", "libcuda.so.1", "demo"}
    for binary in binaries:
        needs = re.findall(r"GLIBC_(\d+)\.(\d+)", execute("objdump", "-p", binary).stdout)
        assert max((int(major), int(minor)) for major, minor in needs) <= GLIBC_FLOOR, binary
