"""A program in C, with a pool of its own."""

from pathlib import Path

import pytest
from conftest import BUILD, HERE, ROOT, Run, execute


def run_pool_program(name: str, dump: Path, **extra: str) -> Run:
    environment = {
        "LD_PRELOAD": str(BUILD / "libcgshim.so"),
        "LD_LIBRARY_PATH": str(BUILD / "tests/sim"),
        "CGSHIM_DUMP": str(dump),
        **extra,
    }
    done = execute(BUILD / "tests/blocks/pool_program", f"pool/{name}", env=environment)
    return Run(name, done, dump)


def test_its_lines_come_from_debug_information(tmp_path: Path) -> None:
    report = run_pool_program("freed", tmp_path / "dump.jsonl").report()
    source = (HERE / "pool_program.c").read_text().splitlines()
    for word in ("allocated", "captured", "freed", "replayed"):
        (line,) = (n for n, text in enumerate(source, 1) if text.endswith(f"/* {word} */"))
        assert f"pool_program.c:{line} in {'replay' if word == 'replayed' else 'freed'}" in report


def test_the_header_stands_alone_in_strict_c_and_cpp(tmp_path: Path) -> None:
    source, program = tmp_path / "main.c", tmp_path / "main"
    source.write_text(
        "#include <cgshim.h>\n"
        "int main(void) { cgshim_block_freed(0); return (int)cgshim_get_api()->version; }\n"
    )
    for compiler in (("gcc", "-std=c99"), ("g++", "-std=c++11"), ("gcc", "-fno-pie", "-no-pie")):
        strict = ("-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT}/include")
        built = execute(*compiler, *strict, source, "-o", program)
        assert built.returncode == 0, built.stderr
        assert execute(program, env={}).returncode == 0
        assert execute(program, env={"LD_PRELOAD": str(BUILD / "libcgshim.so")}).returncode == 1


@pytest.mark.parametrize("backtrace", ["off", "on"])
def test_a_pool_may_report_while_another_thread_loads_a_library(
    tmp_path: Path, backtrace: str
) -> None:
    """The constructor waits for that thread, as it would for the lock of the thread's pool."""
    source, plugin, dump = tmp_path / "plugin.c", tmp_path / "plugin.so", tmp_path / "dump.jsonl"
    source.write_text(
        "#include <cgshim.h>\n"
        "#include <pthread.h>\n"
        "static void *report(void *base) { cgshim_block_allocated(base, 1, 0); return 0; }\n"
        "__attribute__((constructor)) static void start(void) {\n"
        "    pthread_t thread;\n"
        "    cgshim_get_api();\n"
        "    pthread_create(&thread, 0, report, &thread);\n"
        "    pthread_join(thread, 0);\n"
        "}\n"
    )
    built = execute("gcc", "-shared", "-fPIC", f"-I{ROOT}/include", source, "-o", plugin)
    assert built.returncode == 0, built.stderr
    outcome = run_pool_program("plugin", dump, PLUGIN=str(plugin), CGSHIM_BACKTRACE=backtrace)
    assert outcome.done.returncode == 0
    assert outcome.events("coverage")[-1]["blocks"]["program"] == 1
