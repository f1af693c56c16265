"""CuPy's real pool, on memory from the simulated driver.

CuPy's own copy of the CUDA runtime cannot start there. The pool only asks it about devices, so
those two functions are replaced, in the table through which CuPy's modules call each other.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import framework
from cupy_backends.cuda.api import runtime  # type: ignore[import-not-found]

_QUERY = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int)
_REPLACEMENTS = {"getDevice": _QUERY(lambda _: 0), "getDeviceCount": _QUERY(lambda _: 1)}
for _name, _function in _REPLACEMENTS.items():
    ctypes.pythonapi.PyCapsule_SetPointer(ctypes.py_object(runtime.__pyx_capi__[_name]), _function)


def new_pool() -> Callable[[int], Any]:
    from cupy.cuda import memory

    def allocate(size: int) -> Any:
        base = framework.allocate_from_driver(size)
        return memory.MemoryPointer(memory.UnownedMemory(base, size, None, 0), 0)

    malloc: Callable[[int], Any] = memory.SingleDeviceMemoryPool(allocate).malloc
    return malloc
