/* IPC handles, whose opens are counted. The importer gets memory of the right size, but does not
 * see the exporter's bytes. */
#include <unistd.h>

#include "tests/sim/heap.h"

CUresult sim_cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    const struct block *block = heap_find(address);
    REQUIRE(handle && block && block->kind == BLOCK_PLAIN, CUDA_ERROR_INVALID_VALUE);
    struct ipc_handle exported = {(uint64_t)getpid(), block->serial, block->size};
    *handle = (CUipcMemHandle){0};
    memcpy(handle, &exported, sizeof exported);
    return CUDA_SUCCESS;
}

CUresult sim_cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    CUcontext context;
    struct ipc_handle exported;
    TRY(context_current(&context));
    memcpy(&exported, &handle, sizeof exported);
    REQUIRE(address && exported.process && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(exported.process != (uint64_t)getpid(), CUDA_ERROR_INVALID_CONTEXT);

    struct block *block = heap_find_imported(context, &exported);
    if (!block)
        TRY(heap_allocate(&block, context, BLOCK_IMPORTED, exported.size));
    block->opened_from = exported;
    block->opens++;
    *address = block->base;
    return CUDA_SUCCESS;
}

CUresult sim_cuIpcCloseMemHandle(CUdeviceptr address)
{
    CUcontext context;
    TRY(context_current(&context));
    queue_drain(context);
    struct block *block = heap_find(address);
    REQUIRE(block && block->kind == BLOCK_IMPORTED && block->base == address,
            CUDA_ERROR_INVALID_VALUE);
    if (--block->opens == 0)
        heap_release(block);
    return CUDA_SUCCESS;
}
