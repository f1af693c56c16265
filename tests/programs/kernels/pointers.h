/* Kernels for the tests of static pointers and re-alignment. */
#pragma once

#include "tests/programs/kernels/arithmetic.h"
#include "tests/programs/kernels/inputs.h"

KERNEL(absorb_many, (uint32_t *, data), (struct inputs, inputs), (uint32_t, count))
{
    USES(data, count);
    for (int input = 0; input < INPUT_COUNT; input++)
        USES(inputs.all[input], count);
    FOR_THREADS (i, count) {
        for (int input = 0; input < INPUT_COUNT; input++)
            data[i] = blend(data[i], inputs.all[input][i]);
    }
}

/* `data` and `job.data` may lie in one allocation. */
KERNEL(absorb_twice, (uint32_t *, data), (struct padded, job))
{
    USES(data, job.count);
    USES(job.data, job.count);
    FOR_THREADS (i, job.count) {
        data[i] = blend(data[i], job.data[i]);
        job.data[i] = blend(job.data[i], data[i]);
    }
}

/* With a count of 0 it touches no memory, so its input may have been freed. */
KERNEL(absorb_any, (uint32_t *, data), (const uint32_t *, input), (uint32_t, count))
{
    if (count == 0)
        return;
    USES(input, count);
    FOR_THREADS (i, count)
        data[i] = blend(data[i], input[i]);
}
