/* Kernels that are right in a stream and wrong as nodes of a graph. */
#pragma once

#include "tests/programs/kernels/dialect.h"

typedef struct {
    uint64_t opaque[16];
} tensor_map;

#ifdef __CUDACC__

static __global__ void store_from_child(uint32_t *word, uint32_t value)
{
    *word = value;
}

#define kernel_store_late(word, value) \
    store_from_child<<<1, 1, 0, cudaStreamTailLaunch>>>(word, value)
#define kernel_store_plain(word, value) (*(word) = (value))
#define store_unfenced(word, value) (*(volatile uint32_t *)(word) = (value))

static __device__ __forceinline__ uint64_t kernel_grid_id()
{
    uint64_t id;
    asm volatile("mov.u64 %0, %%gridid;" : "=l"(id));
    return id;
}

/* The first word of a tensor whose box has four. */
static __device__ __forceinline__ uint32_t kernel_load_through(const void *map, bool acquires)
{
    __shared__ alignas(128) uint32_t box[4];
    __shared__ uint64_t barrier;
    uint32_t to = __cvta_generic_to_shared(box), at = __cvta_generic_to_shared(&barrier), done = 0;

    if (acquires)
        asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async.shared::cta;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 16;"
                 "cp.async.bulk.tensor.1d.shared::cta.global.mbarrier::complete_tx::bytes"
                 " [%1], [%2, {%3}], [%0];" ::"r"(at),
                 "r"(to), "l"(map), "r"(0)
                 : "memory");
    for (int tries = 0; !done && tries < 1000000; tries++)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0;"
                     "selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(at)
                     : "memory");
    return box[0];
}

#else

#define store_unfenced flag_store

#endif

KERNEL(launch_child, (uint32_t *, data))
{
    FOR_THREADS (i, 1)
        kernel_store_late(data, data[0] * 7 + 1);
}

/* Counts in data[0] the launches whose number is higher than any before. */
KERNEL(count_new_grids, (uint32_t *, data), (uint64_t *, highest))
{
    FOR_THREADS (i, 1) {
        uint64_t id = kernel_grid_id();
        data[0] += id > *highest;
        *highest = id > *highest ? id : *highest;
    }
}

KERNEL(copy_descriptor, (tensor_map *, to), (const tensor_map *, from))
{
    FOR_THREADS (i, 16)
        to->opaque[i] = from->opaque[i];
}

KERNEL(load_unacquired, (uint32_t *, data), (const tensor_map *, map))
{
    FOR_THREADS (i, 1)
        data[0] = data[0] * 7 + kernel_load_through(map, false);
}

KERNEL(load_acquired, (uint32_t *, data), (const tensor_map *, map))
{
    FOR_THREADS (i, 1)
        data[0] = data[0] * 7 + kernel_load_through(map, true);
}

/* The data is in shared[1] and its flag in shared[0]. A kernel is given that pointer,
 * or a table that holds it. With no table, it looks in this variable. */
GLOBAL(uint32_t *, shared_pointer);

KERNEL(write_given, (uint32_t *, shared), (uint32_t, value))
{
    FOR_THREADS (i, 1)
        kernel_store_plain(shared + 1, value);
}

// NOLINTNEXTLINE(readability-non-const-parameter): it misses the atomic store
KERNEL(raise_given, (uint32_t *, shared), (uint32_t, value))
{
    FOR_THREADS (i, 1)
        store_unfenced(shared, value);
}

KERNEL(write_by_table, (uint32_t *const *, table), (uint32_t, value))
{
    FOR_THREADS (i, 1)
        kernel_store_plain((table ? *table : VARIABLE(shared_pointer)) + 1, value);
}

KERNEL(raise_by_table, (uint32_t *const *, table), (uint32_t, value))
{
    FOR_THREADS (i, 1)
        store_unfenced(table ? *table : VARIABLE(shared_pointer), value);
}
