"""`demo`, `doctor`, `knobs`, `path` and `--version`."""

import json
import re
from pathlib import Path

import pytest
from support import ROOT, execute, flat


def doctor(cgshim, status, **env):
    checks = json.loads(cgshim("doctor", "--json", env=env, status=status).stdout)["checks"]
    assert all(check["remedy"] for check in checks if check["status"] != "ok")
    return "\n".join("{status} {name}: {found}".format(**check) for check in checks)


def test_the_demo_falls_back_to_the_simulated_driver_and_claims_no_speed(cgshim):
    text = flat(cgshim("demo").stdout)
    assert "the simulated driver, because no GPU was found" in text
    assert float(re.search(r"([\d.]+)% of [\d,]+ launches replayed", text)[1]) > 50
    assert "Results match" in text
    assert "Speed-up not measured" in text


def test_the_demo_honours_the_environment(cgshim):
    env = {"CGSHIM_MODE": "direct", "CGSHIM_STATS": "stats.json", "CGSHIM_WRAMUP": "1"}
    done = cgshim("demo", "--steps=20", env=env)
    assert "Replayed 0% of" in flat(done.stdout)
    assert "CGSHIM_WARMUP" in done.stderr
    assert json.loads(Path("stats.json").read_text())["mode"] == "direct"
    assert "Results match" in flat(cgshim("demo", "--steps=20", "--mode=off").stdout)


def test_doctor_passes_a_working_driver(cgshim):
    checks = doctor(cgshim, 0, **cgshim.simulated, CUDA_LAUNCH_BLOCKING="00")
    assert "ok driver: CUDA 13" in checks
    assert re.search(r"ok replay: [\d.]+% of", checks)


def test_doctor_is_useful_without_a_gpu(cgshim):
    checks = doctor(cgshim, 1)
    assert re.search("fail (driver|GPU)", checks)
    assert "replayed on the simulated driver, with the same results" in checks
    assert "->" in cgshim("doctor", status=1).stdout


def test_doctor_finds_each_mistake(cgshim):
    checks = doctor(
        cgshim,
        1,
        **cgshim.simulated,
        CUDA_LAUNCH_BLOCKING="1",
        LD_PRELOAD="/absent/libhook.so",
        CGSHIM_MDOE="graph",
        CGSHIM_ALIGN="24",
        CGSHIM_DUMP="absent/dump.jsonl",
        CGSHIM_STATS="untouched.json",
    )
    for expected in (
        "fail launches: CUDA_LAUNCH_BLOCKING=1",
        "warn preloads: /absent/libhook.so: No such file",
        "CGSHIM_MDOE is not a knob; did you mean CGSHIM_MODE?",
        "CGSHIM_ALIGN: '24' is not allowed; use 2, 4, 8, 16,",
        "CGSHIM_DUMP: the folder absent does not exist",
        "fail replay: nothing was replayed",
    ):
        assert expected in checks
    assert not Path("untouched.json").exists()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"MODE": " Graph ", "THREAD": "No", "NVTX": "0", "BACKTRACE": "ENABLED", "WARMUP": "007"},
        {"MODE": "yes", "AUDIT": "none", "LOG": "off", "EXCLUDE": " a*,b ", "CACHE_MB": "0"},
        {"ALIGN": "24", "WARMUP": "-1", "MAX_NODES": "9999", "REALIGN": "1", "LOG_FILE": "%x"},
        {"STATS": "None", "LOG_FILE": "yes"},
        {"STATS": "-", "EXCLUDE": "é" * 2048, "TRUST": "x" * 4095},
    ],
)
def test_knobs_reads_the_environment_as_the_library_does(cgshim, settings):
    env = {f"CGSHIM_{name}": value for name, value in {**settings, "DUMP": "dump"}.items()}
    execute(cgshim.example, 1, env={**env, **cgshim.simulated, "LD_PRELOAD": str(cgshim.library)})
    library = json.loads(Path("dump").read_text().splitlines()[0])["knobs"]
    listed = json.loads(cgshim("knobs", "--json", env=env).stdout)
    assert {knob["name"]: knob["value"] or "" for knob in listed} == library


def test_knobs_marks_what_was_changed(cgshim):
    assert (
        "CGSHIM_MODE=graph  (default: auto)" in cgshim("knobs", env={"CGSHIM_MODE": "GRAPH"}).stdout
    )


def test_path_and_version(cgshim):
    assert cgshim("path").stdout == f"{cgshim.library}\n"
    assert Path(cgshim("path", "--include").stdout.strip(), "cgshim.h").is_file()
    name, version = cgshim("--version").stdout.split()
    assert name == "cgshim"
    assert f"version: '{version}'" in (ROOT / "meson.build").read_text()
