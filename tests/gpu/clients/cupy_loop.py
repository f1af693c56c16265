"""CuPy's own kernels, a cuBLAS product and a kernel compiled at run time, in a loop."""

import hashlib

import cupy
import numpy

random = numpy.random.default_rng(0)
weights, state = cupy.asarray(random.standard_normal((2, 64, 64), dtype=numpy.float32))
wrap = cupy.ElementwiseKernel("float32 x, float32 t", "float32 y", "y = sinf(x + t)", "wrap")
for step in range(600):
    state = wrap(cupy.tanh(state @ weights) + 0.5 * state, numpy.float32(step))
    if step % 20 == 0:
        print(state[0, 0].item())
print(hashlib.sha256(state.get().tobytes()).hexdigest())
