#include "shim/submit/transfers.h"

#include <sys/param.h>

#include "shim/guard/pageable.h"
#include "shim/guard/sharing.h"
#include "shim/queue/op_class.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/registry.h"
#include "shim/submit/enqueue.h"
#include "shim/submit/per_thread.h"

enum {
    /* A larger one would cost more to copy twice than holding it saves. */
    LARGEST_UPLOAD = 16 << 10,
    /* Once frees have cost graphs, an allocation must outlast this many transfers to be in one. */
    TRANSFERS_TO_SETTLE = 32,
    WATCHED_ALLOCATIONS = 1024,
};

/* What the memory at a transfer's two ends allows. */
struct placement {
    bool is_node;
    uint64_t newest_generation; /* of their allocations */
};

static atomic_bool frees_cost_graphs;
static _Atomic uint64_t newest_in_node;

static void note_in_node(uint64_t generation)
{
    uint64_t newest = newest_in_node;

    while (newest < generation &&
           !atomic_compare_exchange_weak(&newest_in_node, &newest, generation))
        continue;
}

bool transfers_may_have_node_in(uint64_t generation)
{
    return generation <= newest_in_node;
}

void transfers_note_loss(void)
{
    frees_cost_graphs = true;
}

/* Each slot counts up from its generation's first value. A race only loses a count. */
static bool has_settled(uint64_t generation)
{
    static _Atomic uint64_t counts[WATCHED_ALLOCATIONS];
    _Atomic uint64_t *slot = &counts[generation % WATCHED_ALLOCATIONS];
    uint64_t first = generation * (TRANSFERS_TO_SETTLE + 1);
    uint64_t count = atomic_load_explicit(slot, memory_order_relaxed) - first;

    if (count == TRANSFERS_TO_SETTLE)
        return true;
    atomic_store_explicit(slot, first + (count < TRANSFERS_TO_SETTLE ? count + 1 : 0),
                          memory_order_relaxed);
    return !frees_cost_graphs;
}

/* Pool memory, mappings and a module's variables. Only the driver knows who may access them. */
static bool is_other_device_range(uint64_t address, uint64_t bytes, CUcontext context)
{
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_CONTEXT,     CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,  CU_POINTER_ATTRIBUTE_ACCESS_FLAGS};
    unsigned type = 0;
    unsigned is_managed = 0;
    CUcontext owner = NULL;
    CUdeviceptr base = 0;
    size_t size = 0;
    uint64_t access = 0;
    void *answers[] = {&type, &is_managed, &owner, &base, &size, &access};

    /* It may be a peer's, which could be polling it. */
    if (sharing_extends_to_all() ||
        driver.cuPointerGetAttributes(sizeof answers / sizeof *answers, attributes, answers,
                                      address) != CUDA_SUCCESS)
        return false;
    return type == CU_MEMORYTYPE_DEVICE && !is_managed && (!owner || owner == context) &&
           address - base < size && bytes <= base + size - address &&
           access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE &&
           driver_pointer_attribute(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, address + bytes - 1) ==
               access;
}

/* Whether a transfer there is sure to be accepted. Only in plain memory of its own context is its
 * node also sure to take a patch. */
static bool is_device_range(uint64_t address, uint64_t bytes, CUcontext context,
                            struct placement *placement)
{
    struct allocation found;

    if (!registry_find_plain(address, &found)) {
        placement->is_node = false;
        return is_other_device_range(address, bytes, context);
    }
    placement->is_node &= has_settled(found.generation);
    placement->newest_generation = MAX(placement->newest_generation, found.generation);
    return bytes <= found.base + found.size - address && found.context == context;
}

/* Memory that the driver knows is read in stream order, so it cannot be copied now. */
static bool is_pageable(uint64_t address)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;

    return address && !pageable_is_shared() &&
           driver.cuPointerGetAttributes(1, &attribute, (void *[]){&type}, address) ==
               CUDA_SUCCESS &&
           type == 0;
}

static bool has_sound_source(enum op_kind kind, const struct transfer *transfer, CUcontext context,
                             struct placement *placement)
{
    if (kind == OP_MEMSET)
        return transfer->to % transfer->element_size == 0;
    if (kind == OP_UPLOAD)
        return transfer->bytes <= LARGEST_UPLOAD && is_pageable(transfer->from);
    return is_device_range(transfer->from, transfer->bytes, context, placement);
}

/* Registered memory may be read-only, which only the driver knows. */
static bool is_pinned_range(uint64_t address, uint64_t bytes)
{
    struct allocation found;

    return registry_find_live(address, &found) && found.kind == ALLOCATION_PINNED &&
           bytes <= found.base + found.size - address;
}

static bool try_hold_pinned(enum op_kind kind, const struct transfer *transfer, CUstream stream)
{
    bool is_upload = kind == OP_PINNED_UPLOAD;

    return bypass_reason() == REASON_NONE && transfer->bytes > 0 &&
           is_device_range(is_upload ? transfer->to : transfer->from, transfer->bytes,
                           driver_current_context(), &(struct placement){0}) &&
           is_pinned_range(is_upload ? transfer->from : transfer->to, transfer->bytes) &&
           enqueue_alone(&(struct op){.kind = (uint8_t)kind, .transfer = *transfer},
                         per_thread_stand_in(stream));
}

bool transfers_try_hold(enum op_kind kind, const struct transfer *transfer, CUstream stream)
{
    if (kind == OP_PINNED_UPLOAD || kind == OP_PINNED_DOWNLOAD)
        return try_hold_pinned(kind, transfer, stream);

    CUcontext context = driver_current_context();
    struct placement placement = {.is_node = op_classes[kind].describe != NULL};
    bool is_held =
        bypass_reason() == REASON_NONE && transfer->bytes > 0 &&
        is_device_range(transfer->to, transfer->bytes, context, &placement) &&
        has_sound_source(kind, transfer, context, &placement) &&
        enqueue_transfer(kind, transfer, (struct stream_key){context, per_thread_stand_in(stream)},
                         placement.is_node) == REASON_NONE;

    if (is_held && placement.is_node)
        note_in_node(placement.newest_generation);
    return is_held;
}
