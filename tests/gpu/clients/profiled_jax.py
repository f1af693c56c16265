"""Descends a gradient, with a few steps in the middle under JAX's profiler.

Usage: profiled_jax.py FOLDER DEVICE. It writes the result to FOLDER/0.result.
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import jax
import numpy

from bench.jax_worker import loss


def main(folder: str, device: str) -> None:
    jax.config.update("jax_platforms", device)
    start = numpy.random.default_rng(0).standard_normal((2, 64, 64), dtype=numpy.float32)
    weights, inputs = jax.numpy.asarray(start)
    gradient = jax.jit(jax.grad(loss))

    def descend(weights: Any, steps: int) -> Any:
        for step in range(steps):
            weights = weights - 0.1 * gradient(weights, inputs)
            if step % 10 == 0:
                weights.block_until_ready()
        return weights.block_until_ready()

    weights = descend(weights, 200)
    with jax.profiler.trace(f"{folder}/trace"):
        weights = descend(weights, 20)
    digest = hashlib.sha256(numpy.asarray(descend(weights, 600)).tobytes()).hexdigest()
    Path(folder, "0.result").write_text(json.dumps({"digest": digest}))


if __name__ == "__main__":
    main(*sys.argv[1:])
