"""Runs the benchmark's JAX job: a compiled gradient, and an update that is dispatched op by op."""

import argparse
import hashlib
import os
from typing import Any

import jax
import numpy
from jax import numpy as jnp

from bench import worker


def loss(weights: Any, inputs: Any) -> Any:
    return jnp.mean((jnp.tanh(inputs @ weights) - jnp.sin(inputs)) ** 2)


class Descent:
    def __init__(self) -> None:
        self.gradient = jax.jit(jax.grad(loss))
        self.weights: Any = None

    def launch_steps(self, steps: int) -> None:
        """The device is left alone until the first step."""
        if self.weights is None:
            drawn = numpy.random.default_rng(0).standard_normal((2, 64, 64), dtype=numpy.float32)
            self.weights, self.inputs = jnp.asarray(drawn)
        for _ in range(steps):
            self.weights = self.weights - 0.1 * self.gradient(self.weights, self.inputs)

    def sync(self) -> None:
        self.weights.block_until_ready()

    def digest(self) -> str:
        return hashlib.sha256(numpy.asarray(self.weights).tobytes()).hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    jax.config.update("jax_platforms", parser.parse_args().device)
    # The contenders share the GPU's memory, and must all run the same kernels.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"
    worker.serve(Descent)


if __name__ == "__main__":
    main()
