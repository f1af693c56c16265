/* Every range of memory that a device can address. */
#pragma once

#include "tests/sim/context.h"
#include "tests/sim/queue.h"

enum block_kind {
    BLOCK_PLAIN,
    BLOCK_MANAGED,
    BLOCK_PINNED,
    BLOCK_REGISTERED,
    BLOCK_POOL,
    BLOCK_GRAPH, /* an allocation node's: it keeps its address between launches */
    BLOCK_MAPPED,
    BLOCK_VARIABLES,
    BLOCK_IMPORTED, /* opened from an IPC handle */
};

/* What a CUipcMemHandle holds. */
struct ipc_handle {
    uint64_t process;
    uint64_t serial;
    uint64_t size;
};

struct block {
    CUdeviceptr base;
    size_t size;
    enum block_kind kind;
    uint64_t serial;
    CUcontext context; /* NULL if it outlives contexts */
    CUdevice device;
    bool dormant; /* it has an address, but no access yet or any more */
    bool freed;   /* in stream order, at this mark: */
    struct mark freed_at;
    struct physical_memory *physical; /* behind BLOCK_MAPPED */
    struct ipc_handle opened_from;    /* for BLOCK_IMPORTED */
    unsigned opens;                   /* of that handle, less the closes */
    struct block *prev, *next;
};

static inline bool block_is_on_host(const struct block *block)
{
    return block->kind == BLOCK_PINNED || block->kind == BLOCK_REGISTERED;
}

static inline bool block_is_pooled(const struct block *block)
{
    return block && (block->kind == BLOCK_POOL || block->kind == BLOCK_GRAPH);
}

/* The address freed last is the first to be used again. */
CUresult heap_allocate(struct block **block, CUcontext context, enum block_kind kind, size_t size);

/* Enters memory that came from elsewhere. NULL if it overlaps a block. */
struct block *heap_adopt(CUdeviceptr base, size_t size, enum block_kind kind, CUdevice device);

void heap_release(struct block *block);
void heap_release_all(CUcontext context);

/* Stream-ordered: the block lasts until the stream gets there, which can have it back at once. */
void heap_release_after(struct block *block, CUstream stream);
struct block *heap_take_back(CUstream stream, size_t size);

/* Of stream-ordered allocations that have not been freed. */
size_t heap_pooled_bytes(CUdevice device);

/* The block that holds this address, or NULL. */
struct block *heap_find(CUdeviceptr address);

/* The block that the context has open for this handle, or NULL. */
struct block *heap_find_imported(CUcontext context, const struct ipc_handle *handle);

/* Whether the range is inside one allocation, and whether a device may touch it right now. */
bool heap_covers(CUdeviceptr address, size_t bytes);
bool heap_usable(CUdeviceptr address, size_t bytes);

/* For the block of an allocation node: a launch allocates or frees it; the node is gone. */
void heap_set_dormant(CUdeviceptr base, bool dormant);
void heap_disown(CUdeviceptr base);
