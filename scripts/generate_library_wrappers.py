#!/usr/bin/env python3
"""Turn shim/hooks/libraries/calls.txt into the wrappers of library calls, and their table."""

from __future__ import annotations

import argparse
import itertools
import re
from dataclasses import dataclass
from pathlib import Path

BANNER = "/* Generated from shim/hooks/libraries/calls.txt. */\n"

# What each class of wrapper hands its arguments to.
HANDLERS = {
    "call": "skip_or_call",
    "query": "skip_or_call",
    "set": "setters_set",
    "forget": "setters_forget",
    "hook": "on_{symbol}",
}

# The bytes of a scalar and of its real part, by the letter after "cublas".
SCALAR_SIZES = {"H": (2, 2), "S": (4, 4), "D": (8, 8), "C": (8, 4), "Z": (16, 8)}

# Every argument travels as 64 bits. These turn each C type into that, and back.
PACK = {"int": "(uint64_t)(int64_t){}", "uint64_t": "{}", "double": "word_of_double({})"}
UNPACK = {"int": "(int){}", "uint64_t": "{}", "double": "double_of_word({})"}


@dataclass(frozen=True)
class Function:
    """One function of a library, or all that start alike."""

    symbol: str
    kind: str
    letters: str

    @property
    def library(self) -> str:
        """Its name in enum library."""
        if self.symbol.startswith("cudnn"):
            return "LIBRARY_DNN"
        return "LIBRARY_LT" if self.symbol.startswith("cublasLt") else "LIBRARY_BLAS"

    @property
    def types(self) -> list[str]:
        """Its parameters, as far as the calling convention tells them apart."""
        narrow = "itk" if self.symbol.endswith("_64") else "itkn"
        return [
            "int" if letter in narrow else "double" if letter == "d" else "uint64_t"
            for letter in self.letters
        ]

    @property
    def caller(self) -> str:
        """The name of what calls any function with these parameters."""
        return "call_" + "".join(name[0] for name in self.types)


def expand(pattern: str) -> list[str]:
    """Expand braces as the shell does."""
    choices = [part.split(",") for part in re.split(r"[{}]", pattern)]
    return ["".join(parts) for parts in itertools.product(*choices)]


def read_table(path: Path) -> list[Function]:
    """Return every function, in the table's order."""
    rows = [line.split() for line in path.read_text().splitlines() if line[:1] not in "#"]
    return [
        Function(symbol, kind, letters.strip("-"))
        for pattern, kind, letters in rows
        for symbol in expand(pattern)
    ]


def caller(function: Function) -> str:
    """Define what calls a function with packed arguments."""
    args = ", ".join(UNPACK[name].format(f"args[{i}]") for i, name in enumerate(function.types))
    return (
        f"static int {function.caller}(void *real, const uint64_t *args)\n"
        f"{{\n    return ((int (*)({', '.join(function.types)}))real)({args});\n}}"
    )


def wrapper(function: Function) -> str:
    """Define what the program calls instead."""
    params = ", ".join(f"{name} a{i}" for i, name in enumerate(function.types))
    args = ", ".join(PACK[name].format(f"a{i}") for i, name in enumerate(function.types))
    handler = HANDLERS[function.kind].format(symbol=function.symbol)
    call = f"LIBRARY_ROW({function.symbol})"
    real = f"((int (*)({', '.join(function.types)}))library_real({call}))"
    names = ", ".join(f"a{i}" for i in range(len(function.types)))
    counting = ["        skip_backoff_note_passed();"] if handler == "skip_or_call" else []
    lines = [
        f"static int wrap_{function.symbol}({params})\n{{",
        "    if (skip_backoff_is_on()) {",
        *counting,
        f"        return {real}({names});\n    }}",
        f"    return {handler}({call}, (uint64_t[]){{{args}}});\n}}",
    ]
    return "\n".join(lines)


def row(function: Function) -> str:
    """Return a function's entry in the table."""
    fields = {
        "symbol": f'"{function.symbol}"',
        "letters": f'"{function.letters}"',
        "library": function.library,
        "class": f"CALL_{function.kind.upper()}",
    }
    if function.letters:
        fields["caller"] = function.caller
    if function.kind in HANDLERS:
        fields["wrapper"] = f"(void *)wrap_{function.symbol}"
    if set(function.letters) & set("sr"):
        sizes = SCALAR_SIZES[function.symbol[len("cublas")]]
        fields["scalar_size"], fields["real_size"] = map(str, sizes)
    return "    {" + ", ".join(f".{name} = {value}" for name, value in fields.items()) + "},"


def header(functions: list[Function]) -> str:
    """Number the rows."""
    lines = [BANNER, "#pragma once", "enum {"]
    lines += [f"    LIBRARY_INDEX_{f.symbol} = {i}," for i, f in enumerate(functions) if f.letters]
    return "\n".join([*lines, f"    LIBRARY_ROWS = {len(functions)}", "};\n"])


def source(functions: list[Function]) -> str:
    """Define the callers, the wrappers and the table."""
    headers = ("setters", "skip", "skip_backoff")
    lines = [BANNER, *(f'#include "shim/hooks/libraries/{name}.h"' for name in headers)]
    lines += {f.caller: caller(f) for f in functions if f.letters}.values()
    lines += [wrapper(f) for f in functions if f.kind in HANDLERS]
    lines += ["struct library_call library_table[LIBRARY_ROWS] = {", *map(row, functions), "};\n"]
    return "\n".join(lines)


def main() -> None:
    """Write the two generated files."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("table", "header", "source"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    functions = read_table(paths.table)
    paths.header.write_text(header(functions))
    paths.source.write_text(source(functions))


if __name__ == "__main__":
    main()
