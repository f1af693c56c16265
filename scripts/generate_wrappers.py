#!/usr/bin/env python3
"""Turn shim/hooks/api.txt into the exported wrappers and their table."""

from __future__ import annotations

import argparse
import re
from dataclasses import dataclass, replace
from pathlib import Path

BANNER = "/* Generated from shim/hooks/api.txt. */\n"

# The oldest headers that we build with. Later prototypes are in shim/hooks/api_newer.h.
OLDEST_HEADERS = 13000

# These need no prototype: one assembly stub serves them all.
JUMP_CLASSES = {"flush", "reset", "nograph", "shares"}
HOOK_CLASSES = {"hook", "vital", "counts", "entry"}

BODIES = {
    "stream": """\
    calls_begin_on_stream(api, {stream});
    return calls_end_on_stream(real({args}));""",
    "wait": """\
    calls_begin_wait(api, {stream});
    return calls_end_wait(real({args}));""",
    "alloc": """\
    CUresult result;
    CALLS_ALLOCATE(result, api, NULL, real({args}));
    return result;""",
    "load": """\
    calls_begin_load(api, {code});
    return real({args});""",
    "hook": "    return on_{hook}(api, real, {args});",
}

WRAPPER = """
{declaration};
CUresult {definition}({params})
{{
    struct api *api = &api_table[{index}];
    {pointer} real = ({pointer})api_real(api);

    if (!real)
        return API_MISSING;
    if (recording_begin_driver_call())
        return recording_end_driver_call({definition}({args}));
    if (!api_intercepts(api))
        return real({args});
{body}
}}
"""


@dataclass(frozen=True)
class Function:
    """One exported ABI of one driver function."""

    symbol: str
    name: str
    since: int
    per_thread: bool
    kind: str
    hook: str
    pointer: str
    is_hot: bool

    @property
    def is_typed(self) -> bool:
        """Whether its wrapper is written in C."""
        return self.kind != "pass" and self.kind not in JUMP_CLASSES

    @property
    def has_front(self) -> bool:
        """Whether its typed wrapper lies behind an assembly entry that others can patch."""
        return self.is_typed and self.symbol.startswith("cuMem")


def read_table(path: Path) -> list[Function]:
    """Return every row and its per-thread variant, sorted by name and then by version."""
    functions = []
    for line in path.read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        symbol, since, per_thread, kind, *marks = line.split()
        if marks not in ([], ["hot"]):
            raise ValueError(f"{symbol}: only 'hot' may follow the class")
        name = re.sub(r"_v\d$", "", symbol)
        kind, hook = ("hook", kind[1:]) if kind.startswith("=") else (kind, symbol)
        pointer = f"{'PFN' if int(since) <= OLDEST_HEADERS else 'newer'}_{name}_v{since}"
        plain = Function(symbol, name, int(since), False, kind, hook, pointer, bool(marks))
        functions.append(plain)
        if per_thread != "-":
            suffix, since = per_thread.split(":")
            functions.append(
                replace(plain, symbol=f"{symbol}_{suffix}", since=int(since), per_thread=True)
            )
    return sorted(functions, key=lambda f: (f.name, f.per_thread, f.since))


def read_prototypes(path: Path) -> dict[str, str]:
    """Map each function pointer type in a header to its parameter list."""
    found = re.findall(r"\*((?:PFN|newer)_\w+)\)\s*\(([^;]*)\);", path.read_text())
    return {pointer: " ".join(params.split()) for pointer, params in found}


def wrapper(index: int, function: Function, params: str) -> str:
    """Return the C definition of one typed wrapper."""
    args = "" if params == "void" else ", ".join(re.findall(r"(\w+)\s*(?:,|$)", params))
    named_stream = re.search(r"\bCUstream (\w+)", params)
    if named_stream:
        stream = f"api_stream(api, {named_stream[1]})"
    else:
        stream = "api_stream(api, NULL)" if function.name.startswith("cuMemcpy") else "NULL"
    template = BODIES["hook" if function.kind in HOOK_CLASSES else function.kind]
    code = "hmod, name" if "CUmodule hmod" in params else "func, NULL"
    body = template.format(args=args, stream=stream, code=code, hook=function.hook)
    if function.has_front:
        definition = f"behind_{function.symbol}"
        declaration = f"__attribute__((used)) CUresult {definition}({params})"
    else:
        definition = f"wrap_{function.symbol}"
        declaration = f'EXPORT CUresult {definition}({params}) __asm__("{function.symbol}")'
    if function.is_hot and not function.per_thread:
        declaration = f"FAST_PATH {declaration}"
    parts = {"declaration": declaration, "definition": definition, "args": args, "body": body}
    return WRAPPER.format(index=index, params=params, pointer=function.pointer, **parts)


def header(functions: list[Function], prototypes: dict[str, str]) -> str:
    """Declare the hooks, so that the compiler checks each against every ABI that it serves."""
    lines = [BANNER, "#pragma once", "#include <cudaTypedefs.h>"]
    lines += ['#include "shim/hooks/api_newer.h"', "struct api;"]
    lines += ["enum {", *(f"    API_INDEX_{f.symbol}," for f in functions), "    API_KNOWN", "};"]
    for function in functions:
        if function.kind in HOOK_CLASSES and not function.per_thread:
            params = prototypes[function.pointer]
            lines.append(f"typedef CUresult (*{function.pointer})({params});")
            lines.append(
                f"CUresult on_{function.hook}(struct api *api, {function.pointer} real, {params});"
            )
    return "\n".join(["// NOLINTBEGIN", *lines, "// NOLINTEND\n"])


def source(functions: list[Function], prototypes: dict[str, str]) -> str:
    """Define the typed wrappers and the table."""
    lines = [BANNER, '#include "shim/hooks/calls.h"']
    rows = []
    for index, function in enumerate(functions):
        address = "NULL" if function.kind == "pass" else f"(api_function)wrap_{function.symbol}"
        if function.kind in JUMP_CLASSES or function.has_front:
            lines.append(f'void wrap_{function.symbol}(void) __asm__("{function.symbol}");')
        if function.is_typed:
            lines.append(wrapper(index, function, prototypes[function.pointer]))
        rows.append(
            f'    {{.symbol = "{function.symbol}", .cause.name = "{function.name}", '
            f".since = {function.since}, .per_thread = {int(function.per_thread)}, "
            f".class = API_{function.kind.upper()}, .wrapper = {address}}},"
        )
    return "\n".join([*lines, "struct api api_table[API_KNOWN + API_SPARE] = {", *rows, "};\n"])


def stubs(functions: list[Function]) -> str:
    """List the assembly stubs for shim/hooks/trampolines.S."""
    lines = [BANNER, f"#define API_KNOWN {len(functions)}"]
    lines += [f"stub {f.symbol}, {i}" for i, f in enumerate(functions) if f.kind in JUMP_CLASSES]
    lines += [f"front {f.symbol}" for f in functions if f.has_front]
    return "\n".join(lines) + "\n"


def main() -> None:
    """Write the three generated files."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("table", "newer", "typedefs", "header", "source", "stubs"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    functions = read_table(paths.table)
    prototypes = read_prototypes(paths.typedefs) | read_prototypes(paths.newer)
    paths.header.write_text(header(functions, prototypes))
    paths.source.write_text(source(functions, prototypes))
    paths.stubs.write_text(stubs(functions))


if __name__ == "__main__":
    main()
