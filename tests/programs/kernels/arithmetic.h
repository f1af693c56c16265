/* Kernels that hash words, so that a launch lost, doubled or out of order changes the result. */
#pragma once

#include "tests/programs/kernels/dialect.h"
#include "tests/programs/kernels/types.h"

DEVICE_FUNCTION uint32_t blend(uint32_t state, uint32_t input)
{
    uint32_t mixed = (state ^ input) * 0x9E3779B1U + 0x7F4A7C15U;
    return mixed ^ mixed >> 15;
}

KERNEL(fill, (uint32_t *, data), (uint32_t, count), (uint32_t, salt))
{
    USES(data, count);
    FOR_THREADS (i, count)
        data[i] = blend(i, salt);
}

KERNEL(stir, (uint32_t *, data), (uint32_t, count), (uint32_t, salt))
{
    USES(data, count);
    FOR_THREADS (i, count)
        data[i] = blend(data[i], salt);
}

/* The parameters of stir, with another result. */
KERNEL(twist, (uint32_t *, data), (uint32_t, count), (uint32_t, salt))
{
    USES(data, count);
    FOR_THREADS (i, count)
        data[i] = blend(data[i] + i, ~salt);
}

/* The two pointers may be equal. */
KERNEL(absorb, (uint32_t *, data), (const uint32_t *, input), (uint32_t, count))
{
    USES(data, count);
    USES(input, count);
    FOR_THREADS (i, count)
        data[i] = blend(data[i] * 3, input[i]);
}

/* Faults unless `input` is aligned to 16 bytes. `data` has a word for each quad. */
KERNEL(absorb_quads, (uint32_t *, data), (const struct quad *, input), (uint32_t, count))
{
    USES(data, count);
    USES(input, count);
    FOR_THREADS (i, count) {
        struct quad quad = input[i];
        for (int lane = 0; lane < 4; lane++)
            data[i] = blend(data[i], quad.lanes[lane]);
    }
}

/* The same, but it also writes through the pointer. */
KERNEL(stir_quads, (struct quad *, data), (uint32_t, count), (uint32_t, salt))
{
    USES(data, count);
    FOR_THREADS (i, count) {
        struct quad quad = data[i];
        for (int lane = 0; lane < 4; lane++)
            quad.lanes[lane] = blend(quad.lanes[lane], salt);
        data[i] = quad;
    }
}

/* Named as NCCL names its kernels. */
KERNEL(ncclDevKernel_Test, (uint32_t *, data), (uint32_t, count), (uint32_t, salt))
{
    USES(data, count);
    FOR_THREADS (i, count)
        data[i] = blend(salt, data[i] + 1);
}
