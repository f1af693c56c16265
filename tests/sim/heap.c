/* Hands out addresses and finds the block behind one. */
#include "tests/sim/heap.h"

#include <search.h>
#include <sys/mman.h>

#include "tests/sim/device.h"

enum {
    SMALLEST_ORDER = 9,
    CHUNK_ORDER = 21,
    ORDER_COUNT = 48
};

static void *tree;                        /* of blocks, by address */
static struct block *blocks, *freed;      /* each block is in one of these lists */
static struct block *spares[ORDER_COUNT]; /* released blocks, by the log of their capacity */

static int compare(const void *left, const void *right)
{
    const struct block *a = left;
    const struct block *b = right;
    if (a->base < b->base)
        return b->base - a->base < a->size ? 0 : -1;
    return a->base - b->base < b->size ? 0 : 1;
}

static unsigned order_of(size_t size)
{
    unsigned order = SMALLEST_ORDER;
    while ((size_t)1 << order < size)
        order++;
    return order;
}

static CUdeviceptr map(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return (uintptr_t)memory;
}

/* Small blocks lie side by side, as they do on a GPU. */
static CUdeviceptr fresh_address(unsigned order)
{
    static CUdeviceptr next;
    static CUdeviceptr end;
    size_t capacity = (size_t)1 << order;
    size_t chunk = (size_t)1 << CHUNK_ORDER;
    if (order >= CHUNK_ORDER)
        return map(capacity);
    if (end - next < capacity) {
        next = map(chunk);
        end = next + chunk;
    }
    next += capacity;
    return next - capacity;
}

static bool enter(struct block *block)
{
    struct block **entered = tsearch(block, &tree, compare);
    if (!entered || *entered != block)
        return false;
    block->serial = next_serial();
    DL_APPEND(blocks, block);
    return true;
}

static size_t charge_for(enum block_kind kind, size_t size)
{
    return kind == BLOCK_PINNED || kind == BLOCK_IMPORTED ? 0 : size;
}

static void release_passed(void)
{
    struct block *block;
    struct block *following;
    DL_FOREACH_SAFE (freed, block, following)
        if (mark_passed(block->freed_at))
            heap_release(block);
}

CUresult heap_allocate(struct block **block, CUcontext context, enum block_kind kind, size_t size)
{
    REQUIRE(size, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(size <= settings.memory_bytes, CUDA_ERROR_OUT_OF_MEMORY);
    release_passed();
    TRY(device_charge(context->device, charge_for(kind, size)));

    unsigned order = order_of(size);
    struct block *spare = spares[order];
    if (spare)
        spares[order] = spare->next;
    CUdeviceptr base = spare ? spare->base : fresh_address(order);
    *block = spare ? spare : must_allocate(sizeof **block);
    **block = (struct block){.base = base, .size = size, .kind = kind, .device = context->device};
    if (!block_is_pooled(*block))
        (*block)->context = context;
    enter(*block);
    return CUDA_SUCCESS;
}

struct block *heap_adopt(CUdeviceptr base, size_t size, enum block_kind kind, CUdevice device)
{
    struct block *block = must_allocate(sizeof *block);
    *block = (struct block){.base = base, .size = size, .kind = kind, .device = device};
    if (enter(block))
        return block;
    free(block);
    return NULL;
}

void heap_release(struct block *block)
{
    struct block **list = block->freed ? &freed : &blocks;
    DL_DELETE(*list, block); // NOLINT(clang-analyzer-unix.Malloc): it confuses the two lists
    tdelete(block, &tree, compare);
    if (block->kind == BLOCK_REGISTERED || block->kind == BLOCK_MAPPED) {
        free(block);
        return;
    }
    device_refund(block->device, charge_for(block->kind, block->size));
    unsigned order = order_of(block->size);
    if (order >= CHUNK_ORDER)
        madvise(host_view(block->base), block->size, MADV_DONTNEED);
    LL_PREPEND(spares[order], block);
}

void heap_release_all(CUcontext context)
{
    struct block *block;
    struct block *following;
    DL_FOREACH_SAFE (blocks, block, following)
        if (block->context == context)
            heap_release(block);
}

void heap_release_after(struct block *block, CUstream stream)
{
    DL_DELETE(blocks, block);
    DL_PREPEND(freed, block);
    block->freed = true;
    block->freed_at = queue_mark(stream);
}

size_t heap_pooled_bytes(CUdevice device)
{
    size_t bytes = 0;
    for (const struct block *block = blocks; block; block = block->next)
        bytes += block->kind == BLOCK_POOL && block->device == device ? block->size : 0;
    return bytes;
}

struct block *heap_take_back(CUstream stream, size_t size)
{
    struct block *block;
    DL_FOREACH (freed, block) {
        if (block->kind == BLOCK_POOL && block->freed_at.stream == stream && block->size == size) {
            DL_DELETE(freed, block);
            DL_APPEND(blocks, block);
            block->freed = false;
            block->serial = next_serial();
            break;
        }
    }
    return block;
}

struct block *heap_find(CUdeviceptr address)
{
    struct block **found = tfind(&(struct block){.base = address, .size = 1}, &tree, compare);
    if (!found || ((*found)->freed && mark_passed((*found)->freed_at)))
        return NULL;
    return *found;
}

struct block *heap_find_imported(CUcontext context, const struct ipc_handle *handle)
{
    struct block *block;
    DL_FOREACH (blocks, block)
        if (block->kind == BLOCK_IMPORTED && block->context == context &&
            memcmp(&block->opened_from, handle, sizeof *handle) == 0)
            break;
    return block;
}

/* Only mappings join up with their neighbours. */
static bool spans(CUdeviceptr address, size_t bytes, bool dormant_too)
{
    const struct block *block = heap_find(address);
    while (block && (dormant_too || !block->dormant)) {
        CUdeviceptr end = block->base + block->size;
        if (bytes <= end - address)
            return true;
        block = block->kind == BLOCK_MAPPED ? heap_find(end) : NULL;
    }
    return false;
}

bool heap_covers(CUdeviceptr address, size_t bytes)
{
    return spans(address, bytes, true);
}

bool heap_usable(CUdeviceptr address, size_t bytes)
{
    return settings.host_page_tables || spans(address, bytes, false);
}

void heap_set_dormant(CUdeviceptr base, bool dormant)
{
    struct block *block = heap_find(base);
    if (block && block->kind == BLOCK_GRAPH)
        block->dormant = dormant;
}

void heap_disown(CUdeviceptr base)
{
    struct block *block = heap_find(base);
    if (block->dormant)
        heap_release(block);
    else
        block->kind = BLOCK_POOL;
}
