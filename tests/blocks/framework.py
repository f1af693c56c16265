"""A very small tensor library on PyTorch's real allocator and the simulated driver.

The tests install it in a folder named site-packages. Like PyTorch, its calls release the GIL.
"""

import contextlib
import ctypes
import itertools
import os
from collections.abc import Iterator
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, Optional

WORDS = 256
_RELAXED = 2
_NON_BLOCKING = 1

_libc = ctypes.CDLL(None)
_libc.dlopen.restype = c_void_p
_driver = ctypes.CDLL("libcuda.so.1")


def _open_lazily(path: str) -> ctypes.CDLL:
    """The stand-in runtime lacks the functions that the allocator never calls."""
    handle = _libc.dlopen(path.encode(), os.RTLD_LAZY)
    if not handle:
        raise OSError(f"cannot load {path}")
    return ctypes.CDLL(path, handle=handle)


def call(name: str, *arguments: Any) -> None:
    if result := getattr(_driver, name)(*arguments):
        raise RuntimeError(f"error {result} from {name}")


def _make(name: str, *arguments: Any) -> c_void_p:
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


call("cuInit", 0)
_context = _make("cuDevicePrimaryCtxRetain", 0)
call("cuCtxSetCurrent", _context)
_module = _make("cuModuleLoad", os.environ["KERNELS"].encode())
_kernels: dict[str, c_void_p] = {}
_pool_ids = itertools.count(1)
stream = _make("cuStreamCreate", _NON_BLOCKING)
pool = _open_lazily(os.environ["TORCH_POOL"])
pool.pool_allocate.restype = c_void_p
pool.pool_start()


class Padded(ctypes.Structure):
    _fields_ = (
        ("tag", ctypes.c_uint8),
        ("data", c_void_p),
        ("salt", ctypes.c_uint16),
        ("input", c_void_p),
        ("count", c_uint32),
    )


def launch(name: str, *arguments: Any) -> None:
    if name not in _kernels:
        _kernels[name] = _make("cuModuleGetFunction", _module, name.encode())
    pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
    call("cuLaunchKernel", _kernels[name], 4, 1, 1, 64, 1, 1, 0, stream, pointers, None)


def use_context() -> None:
    call("cuCtxSetCurrent", _context)


def synchronize() -> None:
    call("cuStreamSynchronize", stream)


def allocate_from_driver(size: int) -> int:
    return _make("cuMemAlloc_v2", c_size_t(size)).value or 0


class View:
    """WORDS words at an address."""

    def __init__(self, address: int, base: Optional["View"] = None) -> None:
        self.address = address
        self.base = base

    @property
    def pointer(self) -> c_uint64:
        return c_uint64(self.address)

    def skip(self, words: int) -> "View":
        return View(self.address + 4 * words, self)

    def mix_(self, other: "View", kernel: str = "absorb") -> "View":
        count = WORDS // 4 if kernel.startswith("absorb_quads") else WORDS
        launch(kernel, self.pointer, other.pointer, c_uint32(count))
        return self

    def mix_through_struct_(self, other: "View") -> None:
        launch("absorb_twice", self.pointer, Padded(data=other.address, count=WORDS))

    def mix(self, other: "View") -> "View":
        """As PyTorch does, it takes a slower kernel for an input that is not aligned."""
        return full(1).mix_(self).mix_(other, "absorb" if other.address % 16 else "absorb_quads")

    def copy_(self, other: "View") -> None:
        call("cuMemcpyDtoDAsync_v2", self.pointer, other.pointer, c_size_t(4 * WORDS), stream)

    def upload_(self, host: Any) -> "View":
        call("cuMemcpyHtoDAsync_v2", self.pointer, host, c_size_t(4 * WORDS), stream)
        return self

    def item(self) -> int:
        words = (c_uint32 * WORDS)()
        call("cuMemcpyDtoHAsync_v2", words, self.pointer, c_size_t(4 * WORDS), stream)
        synchronize()
        return sum(words)


class Tensor(View):
    def __init__(self, words: int = WORDS) -> None:
        self.free = pool.pool_free
        super().__init__(pool.pool_allocate(c_size_t(4 * words), stream))
        self.block = self.pointer

    def __del__(self) -> None:
        self.free(self.block)


def full(salt: int, words: int = WORDS) -> View:
    tensor = Tensor(words)
    launch("fill", tensor.pointer, c_uint32(min(words, 2 * WORDS)), c_uint32(salt))
    return tensor


class _Api(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint),
        ("block_allocated", ctypes.CFUNCTYPE(None, c_void_p, c_size_t, ctypes.c_uint)),
    )


def report_block(view: View) -> None:
    """As cgshim_block_allocated(), it does nothing without the library."""
    if hasattr(_libc, "cgshim_api_table"):
        _Api.in_dll(_libc, "cgshim_api_table").block_allocated(view.address, 4 * WORDS, 0)


def allocate_in_backward(size: int) -> int:
    """As autograd does: the first gradient here, and the rest on a thread with no Python frames."""
    Tensor()
    pool.pool_allocate_in_backward.restype = c_void_p
    return int(pool.pool_allocate_in_backward(c_size_t(size), stream))


@contextlib.contextmanager
def allocating_from(pool_id: int) -> Iterator[None]:
    pool.pool_enter(c_uint64(pool_id))
    yield
    pool.pool_leave(c_uint64(pool_id))


class Graph:
    """`with graph:` captures it."""

    def __init__(self, pool_id: Optional[int] = None) -> None:
        self.pool_id = pool_id or next(_pool_ids)

    def __enter__(self) -> "Graph":
        synchronize()
        pool.pool_enter(c_uint64(self.pool_id))
        call("cuStreamBeginCapture_v2", stream, _RELAXED)
        return self

    def __exit__(self, *_: object) -> None:
        graph = c_void_p()
        call("cuStreamEndCapture", stream, byref(graph))
        pool.pool_leave(c_uint64(self.pool_id))
        self.executable = _make("cuGraphInstantiateWithFlags", graph, c_uint64(0))

    def replay(self) -> None:
        call("cuGraphLaunch", self.executable, stream)
