"""Gradient descent in JAX: a compiled gradient, and updates dispatched one by one."""

import hashlib

import jax
import jax.numpy as jnp
import numpy

from bench.jax_worker import loss

assert jax.default_backend() == "gpu"
random = numpy.random.default_rng(0)
weights, inputs = jnp.asarray(random.standard_normal((2, 64, 64), dtype=numpy.float32))
gradient = jax.jit(jax.grad(loss))
for step in range(1500):
    weights = weights - 0.1 * gradient(weights, inputs)
    if step % 20 == 0:
        print(numpy.asarray(weights)[0, 0])
print(hashlib.sha256(numpy.asarray(weights).tobytes()).hexdigest())
