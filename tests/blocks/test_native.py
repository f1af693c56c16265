"""A program in C, with a pool of its own."""

from pathlib import Path

from conftest import BUILD, HERE, ROOT, Run, execute


def test_its_lines_come_from_debug_information(tmp_path: Path) -> None:
    dump = tmp_path / "dump.jsonl"
    environment = {
        "LD_PRELOAD": str(BUILD / "libcgshim.so"),
        "LD_LIBRARY_PATH": str(BUILD / "tests/sim"),
        "CGSHIM_DUMP": str(dump),
    }
    done = execute(BUILD / "tests/blocks/pool_program", "pool/freed", env=environment)
    report = Run("", done, dump).report()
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
