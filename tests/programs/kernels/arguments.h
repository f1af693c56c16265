/* Kernels that take their inputs in unusual ways. */
#pragma once

#include "tests/programs/kernels/arithmetic.h"

CONSTANT(uint32_t, constant_salt);
GLOBAL(uint32_t, ticks);

BARE_KERNEL(tick)
{
    FOR_THREADS (i, 1)
        VARIABLE(ticks) = blend(VARIABLE(ticks), 1);
}

KERNEL(stir_by_variables, (uint32_t *, data), (uint32_t, count))
{
    USES(data, count);
    FOR_THREADS (i, count)
        data[i] = blend(blend(data[i], VARIABLE(constant_salt)), VARIABLE(ticks));
}

/* The result depends on the launch's dimensions, shared memory and cluster size. */
KERNEL(stir_by_shape, (uint32_t *, data), (uint32_t, count))
{
    USES(data, count);
    uint32_t settings = blend(CARVEOUT, CACHE_CONFIG);
    uint32_t shape = blend(blend(blend(GRID_BLOCKS, settings), BLOCK_THREADS), SHARED_BYTES);
    FOR_THREADS (i, count)
        data[i] = blend(blend(data[i], shape), CLUSTER_BLOCKS);
}

/* Safe to launch with programmatic stream serialisation. */
KERNEL(stir_dependent, (uint32_t *, data), (uint32_t, count), (uint32_t, salt))
{
    USES(data, count);
    await_previous_kernel();
    FOR_THREADS (i, count)
        data[i] = blend(data[i] + 7, salt);
}

KERNEL(absorb_padded, (struct padded, job))
{
    USES(job.data, job.count);
    USES(job.input, job.count);
    FOR_THREADS (i, job.count)
        job.data[i] = blend(job.data[i] + job.tag, job.input[i] + job.salt);
}

KERNEL(stir_by_scalars, (uint8_t, tiny), (uint32_t *, data), (uint16_t, small), (double, real),
       (uint32_t, count), (uint64_t, large))
{
    USES(data, count);
    uint32_t salt = blend(blend(blend(tiny, small), (uint32_t)real), (uint32_t)(large >> 32));
    FOR_THREADS (i, count)
        data[i] = blend(data[i] + (uint32_t)large, salt);
}

KERNEL(stir_by_many, (uint32_t *, data), (uint32_t, count), (uint8_t, a), (uint32_t, b),
       (uint8_t, c), (uint32_t, d), (uint8_t, e), (uint32_t, f), (uint8_t, g), (uint32_t, h),
       (uint32_t, j), (uint32_t, k), (uint32_t, last))
{
    USES(data, count);
    uint32_t salt =
        blend(blend(blend(blend(a, b), blend(c, d)), blend(blend(e, f), blend(g, h))), blend(j, k));
    FOR_THREADS (i, count)
        data[i] = blend(data[i] + last, salt);
}

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the padding is what is tested
KERNEL(absorb_descriptor, (uint32_t *, data), (struct descriptor, input), (uint32_t, count))
{
    USES(data, count);
    FOR_THREADS (i, count)
        data[i] = blend(data[i], input.words[i % 32]);
}

/* Reads only the first `used` words, so its arguments may come in a short buffer. */
KERNEL(absorb_huge, (uint32_t *, data), (uint32_t, used), (struct huge, input))
{
    USES(data, 32);
    FOR_THREADS (i, 32) {
        for (uint32_t word = i; word < used; word += 32)
            data[i] = blend(data[i], input.words[word]);
    }
}

/* Its real target is a pointer kept in device memory. */
KERNEL(stir_indirect, (uint32_t *const *, slot), (uint32_t, count), (uint32_t, salt))
{
    USES(slot, 1);
    uint32_t *data = *slot;
    USES(data, count);
    FOR_THREADS (i, count)
        data[i] = blend(data[i], salt);
}

/* Its real target is a pointer that does not look like one. */
KERNEL(stir_disguised, (uint64_t, complement), (uint32_t, count), (uint32_t, salt))
{
    uint32_t *data = (uint32_t *)~complement;
    USES(data, count);
    FOR_THREADS (i, count)
        data[i] = blend(data[i], salt);
}
