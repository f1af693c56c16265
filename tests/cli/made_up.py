"""Made-up stats and dump events, for cases that a small real program does not produce."""

import json
from pathlib import Path

BASE = 0x7F3A_4000_0000
LONG_NAME = (
    "void at::native::elementwise_kernel<128, 4, " + "at::native::Functor<float>, " * 60 + ">"
)


def stats(**changes):
    return {
        "version": 1,
        "pid": 41,
        "host": "node1",
        "rank": None,
        "program": "python",
        "mode": "auto",
        "launches": 10000,
        "replayed": 9500,
        "direct": {"warmup": 400, "first_launch": 100},
        "steady": {"launches": 5000, "replayed": 5000},
        "flushes": {"cuStreamSynchronize": 50},
        "graphs_built": 22,
        **changes,
    }


def kept_out(kernel="scan", reason="excluded", launches=100):
    return {"kernel": kernel, "reason": reason, "launches": launches}


def header(**changes):
    who = {key: stats()[key] for key in ("version", "pid", "host", "rank", "program")}
    return {"event": "header", "time_us": 0, **who, "knobs": {"CGSHIM_MODE": "auto"}, **changes}


def summary(**changes):
    return {"event": "summary", "time_us": 900000, "stats": stats(**changes)}


def allocation(base=BASE, live=True, **changes):
    moment = {"step": 2, "thread": 41, "time_us": 1500}
    freed = None if live else {**moment, "step": 7, "backtrace": ["reload_weights+0x1c"]}
    extent = {"base": hex(base), "size": 2 << 20, "generation": 3, "kind": "device"}
    return {**extent, "live": live, "allocated": moment, "freed": freed, **changes}


def mismatch(identity=0, **changes):
    return {
        "event": "static_mismatch",
        "time_us": 5000,
        "id": identity,
        "kernel": "backward(float*)",
        "arg": 31,
        "offset": 0,
        "step": 6,
        "site": 12,
        "old": hex(BASE + 256),
        "new": hex(BASE + 260),
        "old_align": 256,
        "new_align": 4,
        "old_allocation": allocation(),
        "new_allocation": allocation(),
        "cause": "misaligned",
        "action": "rebound",
        "count": 1,
        **changes,
    }


def stale(identity=0, **changes):
    return {
        "event": "stale_pointer",
        "time_us": 7000,
        "id": identity,
        "graph": "0x55d0",
        "kernel": "decode(float*)",
        "arg": 1,
        "offset": 8,
        "address": hex(BASE),
        "allocation": allocation(live=False),
        "now": None,
        "cause": "freed",
        "action": "launched",
        "count": 1,
        **changes,
    }


def stack(file, line):
    """The framework's frame is the innermost."""
    inner = {"file": "/site-packages/torch/linear.py", "line": 9, "function": "f", "library": True}
    return {"frames": [inner, {"file": str(file), "line": line, "function": "serve"}]}


def stale_tensor(file, **changes):
    """It was allocated, captured, freed, given away and replayed at lines 1 to 5."""
    moments = [{"thread": 41, "time_us": line, **stack(file, line)} for line in range(6)]
    block = {"kind": "block", "pool": "pytorch", "size": 65536}
    story = {
        "allocation": allocation(live=False, allocated=moments[1], freed=moments[3], **block),
        "now": allocation(generation=9, allocated=moments[4], **block),
        "captured": stack(file, 2),
        "replayed": stack(file, 5),
        "certainty": "certain",
    }
    return stale(**{**story, **changes})


def program_graph(**changes):
    counts = {"launches": 70, "nodes": 12, "pointers": 40, "in_blocks": 38}
    return {"event": "program_graph", "id": 0, "graph": "0x55d0", **counts, **changes}


def long_step(number=9, call="cuMemcpyDtoHAsync"):
    """1,400 launches: 20 times two graphs, two direct launches and a cut."""
    pieces = []
    for layer in range(20):
        pieces += [
            {"kind": "graph", "launches": 47, "graph": 2 * layer, "patched": layer},
            {"kind": "graph", "launches": 21, "graph": 2 * layer + 1, "patched": 0},
            {"kind": "direct", "launches": 2, "reason": "short"},
            {
                "kind": "cut",
                "call": call if layer % 5 else "cuCtxSynchronize",
                "waits": not layer % 5,
            },
        ]
    timed = [{**piece, "time_us": 10000 + 300 * index} for index, piece in enumerate(pieces)]
    return {
        "event": "step_pieces",
        "time_us": 40000,
        "step": number,
        "launches": 1400,
        "pieces": timed,
    }


def paths(shape=((None, 400, 50), (0, 1000, 45), (0, 30, 5)), kernel=LONG_NAME):
    nodes = [
        {"id": index, "parent": parent, "launches": launches, "visits": visits}
        | {"first_kernel": kernel, "last_kernel": "adam_step"}
        for index, (parent, launches, visits) in enumerate(shape)
    ]
    return {"event": "paths", "nodes": nodes, "static_pointers": 3000, "dynamic_pointers": 420}


def training(**who):
    return [
        header(**who),
        {
            "event": "step_found",
            "time_us": 900,
            "step": 2,
            "launches": 1400,
            "first_kernel": "embed",
        },
        {"event": "graph_built", "time_us": 2000, "graph": 0, "nodes": 47, "duration_us": 150},
        mismatch(0, cause="moved", arg=2, kernel=LONG_NAME, new=hex(BASE + 4096), new_align=256),
        mismatch(1),
        stale(2),
        {"event": "finding_counts", "counts": [{"id": 1, "count": 44}]},
        long_step(),
        paths(),
        summary(**who),
    ]


def write(name, *records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name
