"""Launches the simulated driver's kernels in a loop, and prints a word that depends on them all.

    launch_kernels.py NAME...

Each must take the arguments of `stir`.
"""

import sys
from ctypes import CDLL, addressof, byref, c_uint32, c_uint64, c_void_p

driver = CDLL("libcuda.so.1")


def call(name, *arguments):
    assert getattr(driver, name)(*arguments) == 0, name


def load(name):
    module, function = c_void_p(), c_void_p()
    call("cuModuleLoadData", byref(module), f".version 8.0 .entry {name}() {{}}".encode())
    call("cuModuleGetFunction", byref(function), module, name.encode())
    return function


def launch(names):
    context, data, count, word = c_void_p(), c_uint64(), c_uint32(1), c_uint32(0)
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", byref(data), c_uint64(4))
    call("cuMemcpyHtoD_v2", data, byref(word), c_uint64(4))
    functions = list(map(load, names))
    arguments = (c_void_p * 3)(addressof(data), addressof(count), addressof(count))
    for _ in range(30):
        for function in functions:
            call("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
        call("cuCtxSynchronize")
    call("cuMemcpyDtoH_v2", byref(word), data, c_uint64(4))
    return word.value


if __name__ == "__main__":
    print(launch(sys.argv[1:]))
