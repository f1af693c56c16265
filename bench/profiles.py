"""Turns what sampler.c wrote into tables of where each thread's time went."""

import bisect
import functools
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LAYERS = {
    "the outermost entry": re.compile(r"lib(cu(da|blas|dnn|fft|rand|solver|sparse)|nccl|cgshim)"),
    "cgshim's entry": re.compile(r"libcgshim"),
    "the driver's entry": re.compile(r"libcuda\."),
}
TRACKING = re.compile(r"(registry|watch|audit)_")  # how the rest of cgshim calls the tracker
SMALL_FILE_BYTES = 32 << 20  # worth reading for its private symbols too
BUSY_SHARE = 0.05  # of the busiest thread's samples outside system calls
SYSTEM_CALL = "(system call)"


class Segment(NamedTuple):
    start: int
    end: int
    bias: int
    path: Path


class Frame(NamedTuple):
    library: str
    symbol: str


Stack = list[Frame]  # innermost first


@functools.cache
def symbols(path: Path) -> list[tuple[int, int, str]]:
    """Start, size and name of each function."""
    if not path.is_file():
        return []
    found = set()
    for table in (["-D"], []) if path.stat().st_size < SMALL_FILE_BYTES else (["-D"],):
        command = ["nm", "-SC", "--defined-only", *table, str(path)]
        listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        for start, size, name in re.findall(r"^(\w+) (\w+) [TtWwi] ([^@(\n]+)", listing, re.M):
            found.add((int(start, 16), int(size, 16), name[:60]))
    return sorted(found)


def locate(address: int, segments: list[Segment]) -> Frame:
    """An address in no known function gets a ~ and the name of the one before it."""
    segment = segments[bisect.bisect(segments, address, key=lambda each: each.start) - 1]
    if not segment.start <= address < segment.end:
        return Frame("?", "?")
    library = re.sub(r"(?<=\.so)\..*|-[0-9a-f]{8}$", "", segment.path.name)
    functions, offset = symbols(segment.path), address - segment.bias
    index = bisect.bisect(functions, offset, key=lambda each: each[0])
    if index == 0:
        return Frame(library, f"~{library}")
    start, size, name = functions[index - 1]
    return Frame(library, name if offset <= start + size else f"~{name} [{library}]")


def read(path: Path) -> Iterator[tuple[str, float, list[Stack]]]:
    """Each busy thread's name, CPU seconds and stacks."""
    lines = defaultdict(list)
    for line in path.read_text().splitlines():
        kind, _, rest = line.partition(" ")
        lines[kind].append(rest)
    segments = sorted(
        Segment(int(start, 16), int(end, 16), int(bias, 16), Path(name))
        for bias, start, end, name in (line.split(" ", 3) for line in lines["object"])
    )
    frame = functools.cache(lambda address: locate(int(address, 16), segments))
    stacks = defaultdict(list)
    for thread, in_system_call, *addresses in map(str.split, lines["sample"]):
        kernel = [Frame(SYSTEM_CALL, SYSTEM_CALL)] * int(in_system_call)
        stacks[thread].append(kernel + [frame(address) for address in addresses])
    # CPU time would not tell: an idle thread spends some on being sampled.
    awake = Counter(
        thread for thread in stacks for stack in stacks[thread] if stack[0].library != SYSTEM_CALL
    )
    for thread, cpu_ns, name in (line.split(" ", 2) for line in lines["thread"]):
        if awake[thread] > BUSY_SHARE * max(awake.values(), default=0):
            yield name, int(cpu_ns) / 1e9, stacks[thread]


def entry_point(stack: Stack, libraries: re.Pattern[str]) -> str | None:
    return next((frame.symbol for frame in reversed(stack) if libraries.match(frame.library)), None)


def is_tracking(stack: Stack) -> bool:
    return any("libcgshim" in frame.library and TRACKING.match(frame.symbol) for frame in stack)


def is_running(stack: Stack) -> bool:
    """A system call outside the GPU's libraries is one thread waiting for another."""
    return stack[0].library != SYSTEM_CALL or bool(
        entry_point(stack, LAYERS["the outermost entry"])
    )


def parts_of_step(stack: Stack) -> dict[str, bool]:
    """The rows of the table in docs/benchmarks.md. They overlap."""
    libraries = [frame.library for frame in stack]
    names = [frame.symbol for frame in stack]
    is_ours = any("libcgshim" in library for library in libraries)
    waits = any("Synchronize" in name or "Memcpy" in name for name in names)
    in_maths = any(library.startswith(("libcublas", "libcudnn")) for library in libraries)
    return {
        "under launch calls": any(name.startswith("cuLaunchKernel") for name in names),
        "under cgshim": is_ours and not waits,
        "in cgshim": "libcgshim" in libraries[0],
        "in cudart": "libcudart" in libraries[0],
        "under cuBLAS and cuDNN": in_maths and not is_ours,
    }


def describe_step(stacks: list[Stack]) -> str:
    running = [parts_of_step(stack) for stack in stacks if is_running(stack)]
    counts = Counter(part for parts in running for part, holds in parts.items() if holds)
    listed = ", ".join(f"{part} {100 * n / len(running):.1f}" for part, n in sorted(counts.items()))
    return f"{len(running)} samples: {listed}"


def shares(names: list[str | None], most: int) -> str:
    counts = Counter(filter(None, names)).most_common(most)
    return ", ".join(f"{name} {100 * count / len(names):.1f}" for name, count in counts)


def describe(title: str, path: Path, most: int) -> str:
    """Percentages of each thread's wall time; at most `most` names on a line.

    The last line sums up the samples in which any thread was running.
    """
    lines = []
    all_stacks = []
    for name, cpu_seconds, stacks in read(path):
        all_stacks += stacks
        views: dict[str, list[str | None]] = {
            "self, by library": [stack[0].library for stack in stacks],
            "self, by symbol": [stack[0].symbol for stack in stacks],
        }
        for layer, libraries in LAYERS.items():
            views[f"under {layer}"] = [entry_point(stack, libraries) for stack in stacks]
        lines.append(f"{title}, thread {name}: {len(stacks)} samples, {cpu_seconds:.2f} s of CPU")
        lines += [f"  {view}: {shares(names, most)}" for view, names in views.items() if any(names)]
        if any(views["under cgshim's entry"]):
            lines.append(f"  tracking: {100 * sum(map(is_tracking, stacks)) / len(stacks):.2f}")
    lines.append(f"{title}, all threads, {describe_step(all_stacks)}")
    return "\n".join(lines) + "\n"
