"""The table of library calls agrees with the libraries' headers, where a toolkit has them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "scripts"))

from generate_library_wrappers import SCALAR_SIZES, read_table  # noqa: E402

INCLUDE = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
HEADERS = ("cublas_v2.h", "cublasLt.h", "cudnn.h")
FUNCTIONS = [f for f in read_table(ROOT / "shim/hooks/libraries/calls.txt") if f.letters]
# Undocumented, or newer than CUDA 13.1.
MAY_BE_MISSING = {"cublasSetEnvironmentMode", "cublasLtMatmulAlgoGetHeuristicForStream"}

SIZES = {"__half": 2, "float": 4, "double": 8, "cuComplex": 8, "cuDoubleComplex": 16}
SCALAR_NAME = r"(alpha|beta)\w*|c|s"

# What a parameter must look like for each letter, with "const" left out.
FORMS = {
    "i": r"(int|libraryPropertyType|cu(blas|dnn|daEmulation)\w+) \w+",
    "n": r"(int|int64_t) \w+",
    "p": r"\w+ \*+ (?!work)\w+(\[\])?",
    "z": r"(size_t|u?int64_t|long long int|cudaStream_t) \w+|\w+ \* (arrayOf|mantissa|work)\w+",
    "d": r"double \w+",
    "x": rf"void \* ({SCALAR_NAME})",
    "t": r"cudaDataType(_t)? \w+",
    "k": r"cublasComputeType_t \w+",
    "H": r"cublasHandle_t \w+",
    "h": r"(cu\w+Handle_t|cudnnBackendDescriptor_t) \w+",
    "V": r"cudnnBackendDescriptor_t variantPack",
    "T": r"cudnnTensorDescriptor_t \w+",
    "M": r"cublasLtMatmulDesc_t \w+",
    "L": r"cublasLtMatrixLayout_t \w+",
    "P": r"cublasLtMatmulPreference_t \w+",
    "A": r"cublasLtMatmulAlgo_t \* algo",
    "0": r"cudnnActivationDescriptor_t \w+",
    "o": r"\w+ \* result",
    "w": r"\w+ \* \w+|\w+ \w+\[\]|cublasLt\w+_t \w+",
}


@pytest.fixture(scope="module")
def prototypes():
    if not all((INCLUDE / name).exists() for name in HEADERS):
        pytest.skip(f"{INCLUDE} lacks the headers of cuBLAS or cuDNN")
    text = subprocess.run(
        ["cc", "-E", "-P", "-xc++", f"-I{INCLUDE}", "-"],
        input="".join(f"#include <{name}>\n" for name in HEADERS),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    found = {}
    for name, params in re.findall(r"Status_t\s+(cu\w+)\s*\(([^;{()]*)\)\s*;", text):
        plain = re.sub(r"\bconst\b", "", params).replace("*", " * ")
        found[name] = [" ".join(param.split()).replace("* *", "**") for param in plain.split(",")]
    return found


def fits(function, letter, param):
    if letter in "sr":
        size = SCALAR_SIZES[function.symbol[len("cublas")]][letter == "r"]
        match = re.fullmatch(rf"(\w+) \* ({SCALAR_NAME})", param)
        return match and SIZES[match[1]] == size
    if letter == "p" and re.fullmatch(rf"\w+ \* ({SCALAR_NAME}|result)", param):
        return False
    if letter == "n" and param.startswith("int64_t") != function.symbol.endswith("_64"):
        return False
    return re.fullmatch(FORMS[letter], param)


def test_every_argument_has_the_right_letter(prototypes):
    wrong = []
    for function in FUNCTIONS:
        params = prototypes.get(function.symbol, [])
        if not params and function.symbol in MAY_BE_MISSING:
            continue
        if len(params) != len(function.letters):
            wrong.append(f"{function.symbol} takes {params}")
            continue
        wrong += [
            f"{function.symbol}: {param} is no {letter}"
            for letter, param in zip(function.letters, params)
            if not fits(function, letter, param)
        ]
    assert not wrong


def test_every_setter_of_a_handle_is_followed(prototypes):
    setters = {
        name
        for name, params in prototypes.items()
        if name.startswith("cublasSet") and params[0].startswith("cublasHandle_t")
    }
    assert setters
    assert setters <= {function.symbol for function in FUNCTIONS if function.kind == "set"}
