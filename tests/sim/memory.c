/* The calls that allocate and free memory, and that ask about pointers. */
#include "tests/sim/capture.h"
#include "tests/sim/heap.h"
#include "tests/sim/pool.h"

enum {
    PITCH_ALIGNMENT = 512
};

static CUresult allocate(CUdeviceptr *address, enum block_kind kind, size_t bytes)
{
    CUcontext context;
    struct block *block;
    TRY(context_current(&context));
    TRY(capture_check_unsafe_call());
    REQUIRE(address, CUDA_ERROR_INVALID_VALUE);
    TRY(heap_allocate(&block, context, kind, bytes));
    *address = block->base;
    return CUDA_SUCCESS;
}

/* The allocation that starts here, if it is of one of the kinds in the bit mask. */
static struct block *allocation_at(CUdeviceptr base, unsigned kinds)
{
    struct block *block = heap_find(base);
    return block && block->base == base && !block->freed && (kinds >> block->kind & 1) ? block
                                                                                       : NULL;
}

static CUresult release(CUdeviceptr base, unsigned kinds, CUresult if_unknown)
{
    CUcontext context;
    TRY(context_current(&context));
    TRY(capture_check_unsafe_call());
    struct block *block = allocation_at(base, kinds);
    REQUIRE(block, if_unknown);
    queue_drain(block->context ? block->context : context);
    REQUIRE(block == allocation_at(base, kinds), if_unknown);
    if (block->kind == BLOCK_GRAPH)
        block->dormant = true;
    else
        heap_release(block);
    return context->fault;
}

enum {
    DEVICE_KINDS = 1 << BLOCK_PLAIN | 1 << BLOCK_MANAGED | 1 << BLOCK_POOL | 1 << BLOCK_GRAPH
};

CUresult sim_cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    return allocate(address, BLOCK_PLAIN, bytes);
}

CUresult sim_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                unsigned element)
{
    REQUIRE(element == 4 || element == 8 || element == 16, CUDA_ERROR_INVALID_VALUE);
    *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    return allocate(address, BLOCK_PLAIN, *pitch * height);
}

CUresult sim_cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, CUDA_ERROR_INVALID_VALUE);
    return allocate(address, BLOCK_MANAGED, bytes);
}

CUresult sim_cuMemFree_v2(CUdeviceptr address)
{
    return address ? release(address, DEVICE_KINDS, CUDA_ERROR_INVALID_VALUE) : CUDA_SUCCESS;
}

CUresult sim_cuMemAllocHost_v2(void **memory, size_t bytes)
{
    CUdeviceptr address;
    TRY(allocate(&address, BLOCK_PINNED, bytes));
    *memory = host_view(address);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    (void)flags; /* all pinned memory is portable and mapped */
    return sim_cuMemAllocHost_v2(memory, bytes);
}

CUresult sim_cuMemFreeHost(void *memory)
{
    return release((uintptr_t)memory, 1 << BLOCK_PINNED, CUDA_ERROR_INVALID_VALUE);
}

CUresult sim_cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags)
{
    (void)flags;
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE(memory && bytes, CUDA_ERROR_INVALID_VALUE);
    struct block *block = heap_adopt((uintptr_t)memory, bytes, BLOCK_REGISTERED, context->device);
    REQUIRE(block, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    block->context = context;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemHostUnregister(void *memory)
{
    return release((uintptr_t)memory, 1 << BLOCK_REGISTERED, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

CUresult sim_cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    TRY(stream_use(&stream));
    if (stream->capture) {
        struct op *op;
        TRY(graph_allocate(&op, stream->object.context, bytes));
        *address = op->block;
        return stream_submit(stream, op);
    }
    struct block *block = heap_take_back(stream, bytes);
    if (!block)
        TRY(heap_allocate(&block, stream->object.context, BLOCK_POOL, bytes));
    pool_note_allocation(pool_of(stream->object.context->device));
    *address = block->base;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    TRY(stream_use(&stream));
    struct block *block = allocation_at(address, DEVICE_KINDS);
    REQUIRE(block, CUDA_ERROR_INVALID_VALUE);
    if (block->kind == BLOCK_GRAPH || stream->capture) {
        struct op *op;
        TRY(graph_free(&op, address));
        return stream_submit(stream, op);
    }
    queue_push_implicit_waits(stream);
    heap_release_after(block, stream);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *memory, unsigned flags)
{
    const struct block *block = heap_find((uintptr_t)memory);
    REQUIRE(flags == 0 && block && block_is_on_host(block), CUDA_ERROR_INVALID_VALUE);
    *address = (uintptr_t)memory;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    const struct block *block = heap_find(address);
    REQUIRE(block, CUDA_ERROR_NOT_FOUND);
    if (base)
        *base = block->base;
    if (size)
        *size = block->size;
    return CUDA_SUCCESS;
}

static CUmemorytype memory_type(const struct block *block)
{
    if (!block->size)
        return 0;
    return block_is_on_host(block) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

static CUresult describe(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    static const struct block pageable = {.device = CU_DEVICE_INVALID};
    const struct block *block = heap_find(address);
    if (!block)
        block = &pageable;

    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)value = block->context;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = memory_type(block);
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)value = block->size ? address : 0;
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)value =
            block_is_on_host(block) || block->kind == BLOCK_MANAGED ? host_view(address) : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        *(unsigned long long *)value = block->serial;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = block->kind == BLOCK_MANAGED;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = block->device;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)value = block->base;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)value = block->size;
        break;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        *(unsigned *)value = block->size && !block->dormant
                                 ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE
                                 : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE;
        break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(CUmemoryPool *)value = block_is_pooled(block) ? pool_of(block->device) : NULL;
        break;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    REQUIRE(heap_find(address), CUDA_ERROR_INVALID_VALUE);
    return describe(value, attribute, address);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver's prototype
CUresult sim_cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                    CUdeviceptr address)
{
    for (unsigned i = 0; i < count; i++)
        TRY(describe(values[i], attributes[i], address));
    return CUDA_SUCCESS;
}
