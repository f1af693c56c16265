/* Each device's default memory pool. What it keeps in reserve is only a number. */
#include "tests/sim/pool.h"

#include <sys/param.h>

#include "tests/sim/heap.h"

static struct CUmemPoolHandle_st {
    cuuint64_t release_threshold;
    cuuint64_t reserved;
} pools[MAX_DEVICES];

CUmemoryPool pool_of(CUdevice device)
{
    return &pools[device];
}

static cuuint64_t used(CUmemoryPool pool)
{
    return heap_pooled_bytes((CUdevice)(pool - pools));
}

void pool_note_allocation(CUmemoryPool pool)
{
    pool->reserved = MAX(pool->reserved, used(pool));
}

void pool_note_sync(CUmemoryPool pool)
{
    pool->reserved = MIN(pool->reserved, MAX(used(pool), pool->release_threshold));
}

static bool is_pool(CUmemoryPool pool)
{
    return pool >= pools && pool < pools + settings.devices;
}

CUresult sim_cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    REQUIRE(device >= 0 && device < settings.devices, CUDA_ERROR_INVALID_DEVICE);
    *pool = pool_of(device);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    REQUIRE(is_pool(pool) && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            CUDA_ERROR_INVALID_VALUE);
    pool->release_threshold = *(cuuint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    REQUIRE(is_pool(pool), CUDA_ERROR_INVALID_VALUE);
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(cuuint64_t *)value = pool->release_threshold;
    else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        *(cuuint64_t *)value = used(pool);
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        *(cuuint64_t *)value = pool->reserved;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                     CUstream stream)
{
    REQUIRE(is_pool(pool), CUDA_ERROR_INVALID_VALUE);
    return sim_cuMemAllocAsync(address, bytes, stream);
}
