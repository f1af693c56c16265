#include "tests/sim/edges.h"

#include <unistd.h>

#include "tests/sim/code.h"
#include "tests/sim/heap.h"

enum {
    MOST_LATE_STORES = 1024,
    LATENESS_US = 500,
};

static _Thread_local struct {
    bool is_graph;
    uint64_t grid_ids;
    const void *cached_map;
    const uint32_t *cached_base;
    size_t late_count;
    struct {
        uint32_t *word;
        uint32_t value;
    } late[MOST_LATE_STORES];
} edges;

void edges_begin(bool is_graph)
{
    edges.is_graph = is_graph;
    edges.grid_ids = 0;
    edges.cached_map = NULL;
}

void edges_end(void)
{
    if (edges.late_count == 0)
        return;
    pthread_mutex_unlock(&driver_lock);
    usleep(LATENESS_US);
    for (size_t i = 0; i < edges.late_count; i++)
        __atomic_store_n(edges.late[i].word, edges.late[i].value, __ATOMIC_RELEASE);
    edges.late_count = 0;
    pthread_mutex_lock(&driver_lock);
}

uint64_t kernel_grid_id(void)
{
    static _Atomic uint64_t in_streams = UINT32_MAX;
    return edges.is_graph ? ++edges.grid_ids : ++in_streams;
}

void kernel_store_late(uint32_t *word, uint32_t value)
{
    if (edges.is_graph && edges.late_count < MOST_LATE_STORES) {
        edges.late[edges.late_count].word = word;
        edges.late[edges.late_count++].value = value;
    } else {
        __atomic_store_n(word, value, __ATOMIC_RELEASE);
    }
}

void kernel_store_plain(uint32_t *word, uint32_t value)
{
    pthread_mutex_lock(&driver_lock);
    const struct block *block = heap_find((uintptr_t)word);
    bool is_seen_by_host = block && (block_is_on_host(block) || block->kind == BLOCK_MANAGED);
    pthread_mutex_unlock(&driver_lock);
    if (is_seen_by_host)
        kernel_store_late(word, value);
    else
        *word = value;
}

uint32_t kernel_load_through(const void *map, bool acquires)
{
    if (acquires || edges.cached_map != map)
        memcpy(&edges.cached_base, map, sizeof edges.cached_base);
    edges.cached_map = map;
    return *edges.cached_base;
}

/* A descriptor starts with its tensor's address, and nothing else of it is used. */
CUresult sim_cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                    void *base, const cuuint64_t *sizes, const cuuint64_t *pitches,
                                    const cuuint32_t *box, const cuuint32_t *strides,
                                    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                    CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    (void)type, (void)pitches, (void)interleave, (void)swizzle, (void)promotion, (void)fill;
    REQUIRE(map && rank && base && sizes && box && strides, CUDA_ERROR_INVALID_VALUE);
    memset(map, 0, sizeof *map);
    memcpy(map, &base, sizeof base);
    return CUDA_SUCCESS;
}
