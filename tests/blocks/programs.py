"""Programs on framework.py, one to a function: `programs.py NAME`.

A comment at the end of a line says what a finding must name that line for.
"""

import ctypes
import mmap
import os
import resource
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import framework as gpu
from framework import WORDS, Graph, Tensor, View, full

REPLAYS = 3
STEPS = 60
CHANGE_AT = 30


def rebound_input() -> None:
    x = full(1)  # allocated
    weight = full(2)
    with Graph() as graph:
        y = x.mix(weight)  # captured
    for step in range(REPLAYS):
        x = full(step)  # freed
        graph.replay()  # replayed
    print(y.item())


def replaced_weight() -> None:
    x = full(1)
    weights = {"layer": full(2)}  # allocated
    with Graph() as graph:
        y = x.mix(weights["layer"])  # captured
    graph.replay()
    weights.clear()  # freed
    weights["layer"] = full(3)  # owner
    graph.replay()  # replayed
    print(y.item())


def mask_in_a_struct() -> None:
    x = full(1)
    mask = full(2)  # allocated
    with Graph() as graph:
        x.mix_through_struct_(mask)  # captured
    del mask  # freed
    graph.replay()  # replayed


def view_of_a_workspace() -> None:
    x = full(1)
    workspace = full(2, 4 * WORDS)  # allocated
    with Graph() as graph:
        workspace.skip(WORDS).mix_(x)  # captured
    workspace = full(2, 8 * WORDS)  # freed
    graph.replay()  # replayed


def copy_source() -> None:
    x = full(1)
    source = full(2)  # allocated
    with Graph() as graph:
        x.copy_(source)  # captured
    del source  # freed
    graph.replay()  # replayed


def copy_target() -> None:
    x = full(1)
    target = full(2)  # allocated
    with Graph() as graph:
        target.copy_(x)  # captured
    del target  # freed
    graph.replay()  # replayed


def freed_in_the_capture() -> None:
    x = full(1)
    state = full(2)  # allocated
    with Graph() as graph:
        following = x.mix(state)  # captured
        state = following  # freed
        x.mix_(state)
    graph.replay()  # replayed


def freed_long_ago() -> None:
    x = full(1)
    table = full(2)  # allocated
    with Graph() as graph:
        x.mix_(table)  # captured
    del table  # freed
    for _ in range(40_000):
        Tensor()
        x.mix_(x)
    graph.replay()  # replayed


def freed_after_many_syncs() -> None:
    """Syncs come before the capture, while blocks are only logged, and after it."""

    def train() -> None:
        for _ in range(20):
            for _ in range(100):
                Tensor()
            gpu.synchronize()

    x = full(1)
    train()
    table = full(2)  # allocated
    train()
    with Graph() as graph:
        x.mix_(table)  # captured
    train()
    graph.replay()
    del table  # freed
    graph.replay()  # replayed


def dropped_gradient() -> None:
    x = full(1)
    with Graph() as graph:
        gradient = Tensor()  # allocated
        gradient.mix_(x)  # captured
    graph.replay()
    del gradient  # freed
    graph.replay()  # replayed


def cache_emptied() -> None:
    x = full(1)
    large = full(2, 1 << 23)  # allocated
    with Graph() as graph:
        gpu.launch("absorb_any", x.pointer, large.pointer, ctypes.c_uint32(0))  # captured
    del large  # freed
    gpu.pool.pool_empty_cache()
    graph.replay()  # replayed


def host_overwritten() -> None:
    x, host = full(1), (ctypes.c_uint32 * WORDS)(1, 2, 3)
    with Graph() as graph:
        x.upload_(host)  # captured
        host[0] = 9
    graph.replay()  # replayed


def host_unmapped() -> None:
    x, pages = full(1), mmap.mmap(-1, 1 << 20)
    host = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(pages)))
    with Graph() as graph:
        x.upload_(host)  # captured
    pages.close()
    graph.replay()  # replayed


def host_kept() -> None:
    x, host = full(1), (ctypes.c_uint32 * WORDS)(1, 2, 3)
    with Graph() as graph:
        x.upload_(host)
    for _ in range(REPLAYS):
        graph.replay()
    print(x.item())


def static_input() -> None:
    x, weight = full(1), full(2)
    y = x.mix(weight)
    with Graph() as graph:
        y = x.mix(weight).mix(weight).mix(weight)
    for step in range(REPLAYS):
        x.copy_(full(step))
        graph.replay()
        gpu.synchronize()
        gpu.pool.pool_empty_cache()
    print(y.item())


def forward_and_backward() -> None:
    """As make_graphed_callables: the second capture frees what the first one saved for it."""
    x, weight = full(1), full(2)
    with Graph() as forward:
        saved, unused = x.mix(weight), x.mix(x)
    with Graph(forward.pool_id) as backward:
        gradient = saved.mix(weight)
        del saved, unused
        gradient = gradient.mix(x)
    for _ in range(REPLAYS):
        forward.replay()
        backward.replay()
    print(gradient.item())


def shared_pool() -> None:
    x = full(1)
    with Graph() as first:
        between = x.mix(x)
    with Graph(first.pool_id) as second:
        y = between.mix(x)
    del between
    with Graph(first.pool_id) as third:
        z = y.mix(y)
    for graph in [first, second, third] * REPLAYS:
        graph.replay()
    print(z.item())


def _launch_with_unused_word(x: View, word: int) -> None:
    gpu.launch("absorb_twice", x.pointer, gpu.Padded(data=x.address, input=word, count=WORDS))


def dead_word_in_a_struct() -> None:
    x, dead = full(1), full(2, 1 << 23).address
    with Graph() as graph:
        _launch_with_unused_word(x, dead)
    full(3, 1 << 23)
    gpu.synchronize()
    gpu.pool.pool_empty_cache()
    graph.replay()
    print(x.item())


def word_between_blocks() -> None:
    """The word lies where no tensor is, in a segment that later goes back to the driver."""
    x, warm_up = full(1), Tensor(1 << 19)
    with Graph() as graph:
        _launch_with_unused_word(x, warm_up.address + (4 << 20))
    del warm_up
    gpu.pool.pool_empty_cache()
    graph.replay()
    print(x.item())


def word_in_the_middle_of_a_tensor() -> None:
    x, warm_up = full(1), full(2)
    with Graph() as graph:
        _launch_with_unused_word(x, warm_up.address + 64)
    del warm_up
    graph.replay()


def record_as_torch_compile(weight: View) -> tuple[Graph, View, View]:
    """The input is allocated in the pool before the capture, and both ends are then let go."""
    graph = Graph()
    with gpu.allocating_from(graph.pool_id):
        inputs = [full(1)]
    x = View(inputs[0].address)
    with graph:
        y = inputs.pop().mix(weight).mix(weight)
    return graph, x, View(y.address)


def _replay_compiled(graph: Graph, x: View, y: View) -> None:
    for step in range(REPLAYS):
        x.copy_(full(step))
        graph.replay()
    print(y.item())


def _under_torch_compile(record: Callable[[], Any]) -> Any:
    file = "/site-packages/torch/_inductor/cudagraph_trees.py"
    return eval(compile("record()", file, "eval"), {"record": record})


def compiled() -> None:
    weight = full(2)
    _replay_compiled(*_under_torch_compile(lambda: record_as_torch_compile(weight)))


def compiled_with_unused_word() -> None:
    x, batch = full(1), Tensor(1 << 23)
    word = batch.address

    def record() -> Graph:
        with Graph() as graph:
            _launch_with_unused_word(x, word)
        return graph

    graph = _under_torch_compile(record)
    del batch
    gpu.pool.pool_empty_cache()
    graph.replay()
    print(x.item())


def pool_in_a_tensor() -> None:
    """An extension cuts its own blocks from a workspace, and reports them through cgshim.h."""
    x, workspace = full(1), full(2, 4 * WORDS)
    with Graph() as graph:
        x.mix_(workspace)
    gpu.report_block(workspace.skip(WORDS))
    graph.replay()
    print(x.item())


def compiled_by_hand() -> None:
    weight = full(2)
    _replay_compiled(*record_as_torch_compile(weight))


def stack_shapes() -> None:
    """Frames of generators, comprehensions, callbacks from C, and code that comes and goes."""
    kept: list[View] = []

    def generate() -> Iterator[View]:
        yield full(1)  # generator

    kept += generate()
    kept += [full(1) for _ in range(1)]  # comprehension
    kept += map(lambda salt: full(salt + 1), [1])  # noqa: C417  # callback
    for number in range(1, 4):
        exec(compile("\n" * number + "kept.append(full(1))", f"célula-{number}-細胞🙂.py", "exec"))
    for number in range(1, 4):
        exec("\n" * number + "kept.append(full(1))")

    def descend(depth: int) -> View:
        return descend(depth - 1) if depth else full(1)  # recursion

    kept.append(descend(300))
    x = full(1)
    with Graph() as graph:
        for tensor in kept:
            x.mix_(tensor)
    del tensor
    kept.clear()
    graph.replay()


def allocated_in_backward() -> None:
    x = full(1)
    gradient = View(gpu.allocate_in_backward(4 * WORDS))  # allocated
    with Graph() as graph:
        x.mix_(gradient)  # captured
    gpu.pool.pool_free(gradient.pointer)  # freed
    graph.replay()  # replayed


def threads_forks_and_exit() -> None:
    def allocate() -> None:
        for _ in range(5000):
            Tensor()

    kept = [full(1) for _ in range(4)]
    gpu.synchronize()
    if (child := os.fork()) == 0:
        kept.clear()
        os._exit(7)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    workers = [threading.Thread(target=allocate) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    globals()["kept_until_exit"] = kept


def base_frame_overwritten() -> None:
    """For 3.15 alone. Finalisation frees a daemon thread's base frame while the thread runs on."""
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    base_frame = ctypes.c_void_p.from_address(ctypes.pythonapi.PyThreadState_Get() + 80)
    previous = ctypes.c_uint64.from_address(base_frame.value + 8)
    previous.value = 0xDDDD_DDDD_DDDD_DDDD
    x = full(1)  # allocated
    previous.value = 0
    with Graph() as graph:
        x.mix_(x)  # captured
    del x  # freed
    graph.replay()  # replayed


def profiled() -> None:
    print(gpu.pool.pool_profile(ctypes.c_size_t(4096)))


def churn() -> None:
    """Prints the peak of memory, in KiB, after each million allocations."""
    x = full(1)
    for _ in range(10):
        for _ in range(500):
            gpu.pool.pool_churn(ctypes.c_size_t(2000), ctypes.c_size_t(500))
            x.mix_(x)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def timed(depth: int = 40) -> None:
    """Prints the nanoseconds of an allocation and a free, from that many frames down."""
    if depth:
        timed(depth - 1)
        return
    times = []
    for _ in range(300):
        began = time.thread_time_ns()
        gpu.pool.pool_churn(ctypes.c_size_t(3000), ctypes.c_size_t(500))
        times.append(time.thread_time_ns() - began)
    print(min(times) // 3000)


def two_among_hundreds() -> None:
    weights = [full(layer, 2 * WORDS) for layer in range(324)]
    mask = full(1, 2 * WORDS)  # first
    for step in range(STEPS):
        boxes = full(step, 3 * WORDS)  # second
        shift = step >= CHANGE_AT
        x = full(0)
        for weight in (*weights[:31], mask.skip(shift), *weights[31:200], boxes.skip(2 * shift)):
            x = x.mix(weight)
        for weight in weights[200:]:
            x = x.mix(weight)
        x.item()


def steady_training() -> None:
    weights = [full(layer) for layer in range(12)]
    for step in range(STEPS):
        x = full(step)
        for weight in weights:
            x = x.mix(weight)
        weights[0].mix_(x)
        total = x.item()
    print(total)


def reloaded_weight() -> None:
    weights = [full(layer) for layer in range(12)]  # old
    for step in range(STEPS):
        if step == CHANGE_AT:
            weights[7] = full(7)  # new
        x = full(step)
        for weight in weights:
            x = x.mix(weight)
        x.item()


def misaligned_view() -> None:
    """Its kernel faults on the view. ALIGNED=1 gives the answer to compare with."""
    _neighbour, source = full(1, 1 << 19), full(2)
    storage, y = full(3, 1 << 19), full(4)
    view = storage.skip(4 if os.environ.get("ALIGNED") else 1)
    for step in range(STEPS):
        x = view if step >= CHANGE_AT else storage
        x.copy_(source.mix_(y))
        y.mix_(x, "absorb_quads")
        gpu.launch("stir_quads", x.pointer, ctypes.c_uint32(WORDS // 4), ctypes.c_uint32(step))
        total = y.item() + x.item()
    print(total)


def not_ready_for_capture() -> None:
    weights, host = [full(layer) for layer in range(6)], (ctypes.c_uint32 * WORDS)()
    batches = [full(batch) for batch in range(STEPS)]  # input
    for batch in batches:
        x = full(0).mix(batch)
        labels = Tensor().upload_(host)  # upload
        for weight in weights:
            x = x.mix(weight)
        x.item()  # sync
        x = x.mix(labels)
        gpu.launch("twist", x.pointer, ctypes.c_uint32(WORDS), ctypes.c_uint32(0))
        gpu.synchronize()  # end


def opaque_pool() -> None:
    arena = gpu.allocate_from_driver(1 << 20)
    with Graph() as graph:
        View(arena + 4096).mix_(View(arena + 8192))
    graph.replay()


def cupy_pool() -> None:
    import cupy_on_simulator

    allocate = cupy_on_simulator.new_pool()
    x = full(1)
    array = allocate(4 * WORDS)  # allocated
    with Graph() as graph:
        x.mix_(View(array.ptr))  # captured
    del array  # freed
    _owner = allocate(4 * WORDS)  # owner
    graph.replay()  # replayed


def cupy_pool_kept() -> None:
    import cupy_on_simulator

    allocate = cupy_on_simulator.new_pool()
    x, array, unused = full(1), allocate(4 * WORDS), allocate(4 * WORDS)
    with Graph() as graph:
        x.mix_(View(array.ptr))
    del unused
    graph.replay()


def cupy_pool_on_a_thread() -> None:
    import cupy_on_simulator

    allocate, arrays = cupy_on_simulator.new_pool(), []

    def on_a_thread(work: Callable[[], object]) -> None:
        def run() -> None:
            gpu.use_context()
            work()

        thread = threading.Thread(target=run)
        thread.start()
        thread.join()

    x = full(1)
    on_a_thread(lambda: arrays.append(allocate(4 * WORDS)))  # allocated
    with Graph() as graph:
        x.mix_(View(arrays[0].ptr))  # captured
    on_a_thread(lambda: arrays.remove(arrays[0]))  # freed
    graph.replay()  # replayed


if __name__ == "__main__":
    globals()[sys.argv[1]]()
