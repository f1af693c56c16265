/* Kernels that signal, wait and take time. */
#pragma once

#include "tests/programs/kernels/dialect.h"
#include "tests/programs/kernels/types.h"

// NOLINTNEXTLINE(readability-non-const-parameter): an atomic store writes through it
KERNEL(set_flag, (uint32_t *, flag), (uint32_t, value))
{
    USES(flag, 1);
    FOR_THREADS (i, 1)
        flag_store(flag, value);
}

/* Waits until the flag reaches `value`. After one time-out it waits no more. */
KERNEL(await_flag, (const uint32_t *, flag), (uint32_t, value), (uint32_t *, timed_out))
{
    USES(flag, 1);
    USES(timed_out, 1);
    FOR_THREADS (i, 1) {
        uint64_t start = kernel_pause();
        while (flag_load(flag) < value && !*timed_out)
            if (kernel_pause() - start > SPIN_LIMIT_NS)
                *timed_out = 1;
    }
}

KERNEL(delay, (uint32_t, microseconds))
{
    FOR_THREADS (i, 1) {
        uint64_t start = kernel_pause();
        while (kernel_pause() - start < microseconds * 1000ULL)
            continue;
    }
}
