/* Virtual memory management. Physical memory is a memory file, so its contents follow a remap. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/sim/device.h"
#include "tests/sim/heap.h"

enum {
    GRANULE = 2 << 20,
    RESERVED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE
};

struct physical_memory {
    struct object object;
    int file;
    size_t size;
    CUdevice device;
    unsigned references; /* the handle, and each mapping */
};

static struct reservation {
    CUdeviceptr base;
    size_t size;
    struct reservation *next;
} * reservations;

static struct reservation *reservation_around(CUdeviceptr address, size_t size)
{
    struct reservation *range = reservations;
    while (range && (address < range->base || address + size > range->base + range->size))
        range = range->next;
    return range;
}

static void release(struct physical_memory *physical)
{
    if (--physical->references)
        return;
    close(physical->file);
    device_refund(physical->device, physical->size);
    object_recycle(&physical->object);
}

static bool is_mapped(CUdeviceptr address, size_t size)
{
    const struct block *first = heap_find(address);
    return first && first->kind == BLOCK_MAPPED && first->base == address &&
           heap_covers(address, size);
}

CUresult sim_cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *kind,
                                           CUmemAllocationGranularity_flags option)
{
    REQUIRE(kind && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED, CUDA_ERROR_INVALID_VALUE);
    *granularity = GRANULE;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                                 CUdeviceptr hint, unsigned long long flags)
{
    REQUIRE(size && size % GRANULE == 0 && alignment <= GRANULE && flags == 0,
            CUDA_ERROR_INVALID_VALUE);
    char *memory = mmap(host_view(hint), size + GRANULE, PROT_NONE, RESERVED, -1, 0);
    REQUIRE(memory != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    size_t lead = -(uintptr_t)memory % GRANULE;
    if (lead)
        munmap(memory, lead);
    munmap(memory + lead + size, GRANULE - lead);

    struct reservation *range = must_allocate(sizeof *range);
    *range = (struct reservation){.base = (uintptr_t)memory + lead, .size = size};
    LL_PREPEND(reservations, range);
    *address = range->base;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemAddressFree(CUdeviceptr address, size_t size)
{
    struct reservation *range = reservation_around(address, size);
    REQUIRE(range && range->size == size, CUDA_ERROR_INVALID_VALUE);
    for (size_t offset = 0; offset < size; offset += GRANULE)
        REQUIRE(!heap_find(address + offset), CUDA_ERROR_INVALID_VALUE);
    munmap(host_view(address), size);
    LL_DELETE(reservations, range);
    free(range);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                         const CUmemAllocationProp *kind, unsigned long long flags)
{
    REQUIRE(size && size % GRANULE == 0 && kind && flags == 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE_DEVICE(kind->location.id);
    TRY(device_charge(kind->location.id, size));
    struct physical_memory *physical = object_create(PHYSICAL_MEMORY, sizeof *physical, NULL);
    physical->file = memfd_create("sim-memory", MFD_CLOEXEC);
    if (ftruncate(physical->file, (off_t)size) != 0)
        abort();
    physical->size = size;
    physical->device = kind->location.id;
    physical->references = 1;
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct physical_memory *physical = host_view(handle);
    REQUIRE(object_is(physical, PHYSICAL_MEMORY), CUDA_ERROR_INVALID_VALUE);
    object_retire(&physical->object);
    release(physical);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                      CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct physical_memory *physical = host_view(handle);
    REQUIRE(object_is(physical, PHYSICAL_MEMORY) && size == physical->size && offset == 0 &&
                flags == 0 && address % GRANULE == 0 && reservation_around(address, size),
            CUDA_ERROR_INVALID_VALUE);
    struct block *block = heap_adopt(address, size, BLOCK_MAPPED, physical->device);
    REQUIRE(block, CUDA_ERROR_INVALID_VALUE);
    if (mmap(host_view(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
             physical->file, 0) == MAP_FAILED)
        abort();
    block->dormant = true;
    block->physical = physical;
    physical->references++;
    return CUDA_SUCCESS;
}

CUresult sim_cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
                            size_t count)
{
    REQUIRE(access && count && is_mapped(address, size), CUDA_ERROR_INVALID_VALUE);
    for (CUdeviceptr end = address + size; address < end;) {
        struct block *block = heap_find(address);
        block->dormant = access->flags == CU_MEM_ACCESS_FLAGS_PROT_NONE;
        address += block->size;
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuMemUnmap(CUdeviceptr address, size_t size)
{
    queue_drain(NULL);
    REQUIRE(is_mapped(address, size), CUDA_ERROR_INVALID_VALUE);
    for (CUdeviceptr end = address + size; address < end;) {
        struct block *block = heap_find(address);
        if (mmap(host_view(address), block->size, PROT_NONE, RESERVED | MAP_FIXED, -1, 0) ==
            MAP_FAILED)
            abort();
        address += block->size;
        release(block->physical);
        heap_release(block);
    }
    return CUDA_SUCCESS;
}
