"""CuPy's real pool, on memory from the simulated driver.

CuPy's own copy of the CUDA runtime cannot start there. The pool needs only the current device from
it, so that one function is replaced, in the table through which CuPy's modules call each other.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import framework
from cupy_backends.cuda.api import runtime

_get_device = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda _: 0)
ctypes.pythonapi.PyCapsule_SetPointer(
    ctypes.py_object(runtime.__pyx_capi__["getDevice"]), _get_device
)


def new_pool() -> Callable[[int], Any]:
    from cupy.cuda import memory

    def allocate(size: int) -> Any:
        base = framework.allocate_from_driver(size)
        return memory.MemoryPointer(memory.UnownedMemory(base, size, None, 0), 0)

    return memory.SingleDeviceMemoryPool(allocate).malloc
