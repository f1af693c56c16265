/* Ties the words of a graph's node to the memory that they were meant for. */
#include "shim/diagnose/audit_binding.h"

#include <stdlib.h>

#include "shim/diagnose/host_memory.h"
#include "shim/locks.h"
#include "shim/state/driver.h"
#include "shim/state/registry.h"
#include "tracker/memory/blocks.h"
#include "util/readable.h"
#include "util/table.h"

enum {
    MAX_GIVEN = 1 << 17,
    SMALL_INTEGER = 1 << 20,
};

struct given_key {
    uint64_t address;
    uint64_t place;
    const struct kernel *kernel;
};

struct given {
    struct given_key key;
    struct audit_meaning meaning;
    uint32_t capture; /* that it was given to, or 0 */
    UT_hash_handle hh;
};

/* The circumstances in which a node's words are given. */
struct giving {
    const struct kernel *kernel;
    const struct backtrace *here;
    uint32_t capture;
    bool checks_blocks;
    bool may_have_leftovers;
};

typedef void binder(struct audit_pointer *pointer, const struct giving *giving);

static struct mutex lock = MUTEX(LOCK_BINDINGS);
static struct given *given_addresses; /* least recently given first */

/* Memory that the registry does not follow, such as a module's variables, may lie where an
 * allocation once did. */
static bool driver_knows(uint64_t address)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    void *answer = &type;

    return driver.cuPointerGetAttributes(1, &attribute, &answer, address) == CUDA_SUCCESS &&
           type != 0;
}

static bool is_unused(uint64_t address)
{
    return !driver_knows(address) && !memory_is_readable((const void *)(uintptr_t)address, 1);
}

/* A narrow member and the padding after it make one word: the member's value in the low bytes, and
 * often the rest of an old pointer in the high ones. */
static bool looks_like_padding(const struct audit_pointer *pointer, const struct allocation *target)
{
    uint32_t low = (uint32_t)pointer->address;

    return !pointer->place.whole && pointer->address != target->base &&
           (low % sizeof low != 0 || low < SMALL_INTEGER);
}

/* Some calls are seen only at the end of their capture, so what was freed during it still counts.
 */
static bool was_live(const struct allocation *allocation)
{
    return allocation && (allocation->live || registry_is_in_this_capture(&allocation->freed));
}

/* That memory once lay at an address says nothing: the host may have had the range since, and a
 * struct may have a freed tensor's address in its padding. Returns whether the allocation lives. */
static bool look_up(struct audit_pointer *pointer, const struct allocations *table,
                    uint32_t capture)
{
    const struct allocation *parent = allocations_find(table, pointer->address);
    const struct allocation *block = blocks_find(table, parent, pointer->address);
    struct audit_meaning *meaning = &pointer->meaning;

    if (!was_live(parent) || looks_like_padding(pointer, block ? block : parent))
        return false;
    if (!pointer->place.whole && (block ? !block->live : blocks_are_cut_from(table, parent)))
        return false;
    meaning->allocation = audit_target_of(parent);
    meaning->is_pooled = block != NULL;
    if (was_live(block)) {
        meaning->block = audit_target_of(block);
        meaning->is_from_capture = block->allocated.capture != 0;
        meaning->in_graph_pool = block->in_graph_pool;
    }
    registry_watch(pointer->address, capture);
    return parent->live;
}

static void bind_now(struct audit_pointer *pointer, const struct giving *giving)
{
    struct audit_meaning *meaning = &pointer->meaning;

    *meaning = (struct audit_meaning){.given_at = giving->here,
                                      .may_be_leftover = giving->may_have_leftovers};

    bool is_live = look_up(pointer, registry_lock(), giving->capture);

    registry_unlock();
    if (is_live)
        return;
    if (meaning->allocation.generation != 0 && !is_unused(pointer->address))
        *meaning = (struct audit_meaning){.given_at = giving->here};
    meaning->is_pageable = pointer->source_bytes > 0 && !driver_knows(pointer->address) &&
                           host_memory_probe(pointer->address, pointer->source_bytes,
                                             &meaning->pageable_digest) == HOST_READABLE;
}

static struct given_key key_of(const struct audit_pointer *pointer, const struct giving *giving)
{
    return (struct given_key){pointer->address, word_order(pointer->place), giving->kernel};
}

static struct given *find_entry(struct given_key key)
{
    struct given *entry;

    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): all of the key is set
    HASH_FIND(hh, given_addresses, &key, sizeof key, entry);
    return entry;
}

static struct given *take_entry(struct given_key key)
{
    struct given *entry = find_entry(key);

    if (!entry && HASH_COUNT(given_addresses) < MAX_GIVEN)
        return malloc(sizeof *entry);
    entry = entry ? entry : given_addresses;
    HASH_DEL(given_addresses, entry);
    return entry;
}

static void remember(const struct audit_pointer *pointer, const struct giving *giving)
{
    struct given_key key = key_of(pointer, giving);

    mutex_lock(&lock);
    struct given *entry = take_entry(key);

    if (entry) {
        *entry = (struct given){key, pointer->meaning, .capture = giving->capture};
        HASH_ADD(hh, given_addresses, key, sizeof entry->key, entry);
        if (!TABLE_ADDED(entry))
            free(entry);
    }
    mutex_unlock(&lock);
}

/* Takes the remembered meaning, if any. Returns whether it dates from the capture under way. */
static bool recall(struct audit_pointer *pointer, const struct giving *giving)
{
    mutex_lock(&lock);
    const struct given *entry = find_entry(key_of(pointer, giving));
    bool is_current = entry && giving->capture != 0 && entry->capture == giving->capture;

    if (entry)
        pointer->meaning = entry->meaning;
    mutex_unlock(&lock);
    return is_current;
}

static void bind_as_given(struct audit_pointer *pointer, const struct giving *giving)
{
    recall(pointer, giving);
}

/* What a capture was given from outside must not be hidden by a later temporary at its address. */
static void bind_and_remember(struct audit_pointer *pointer, const struct giving *giving)
{
    const struct audit_meaning *meaning = &pointer->meaning;

    if (recall(pointer, giving) &&
        (meaning->is_pageable || (meaning->block.generation != 0 && !meaning->is_from_capture)))
        return;
    bind_now(pointer, giving);
    remember(pointer, giving);
}

/* A segment alone is no evidence against a word that may be padding. */
static void forget_block(struct audit_pointer *pointer)
{
    if (pointer->meaning.is_pooled && !pointer->place.whole)
        pointer->meaning = (struct audit_meaning){0};
    pointer->meaning.block = (struct audit_target){0};
}

/* Only the finished graph shows for sure which stream-ordered memory is its own. */
static void bind_captured(struct audit_pointer *pointer, const struct giving *giving)
{
    const struct audit_meaning *meaning = &pointer->meaning;

    if (!recall(pointer, giving))
        bind_now(pointer, giving);
    else if (meaning->allocation.kind == ALLOCATION_POOL && !meaning->is_pooled)
        bind_now(pointer, &(struct giving){.here = meaning->given_at, .capture = giving->capture});
    if (!giving->checks_blocks)
        forget_block(pointer);
    remember(pointer, giving);
}

static void mark_sure_pointers(struct audit_work *work)
{
    for (uint32_t first = 0, end = 0; first < work->pointer_count; first = end) {
        uint16_t arg = work->pointers[first].place.arg;

        while (end < work->pointer_count && work->pointers[end].place.arg == arg)
            end++;
        for (uint32_t i = first; i < end; i++)
            work->pointers[i].is_sure =
                (end - first) * sizeof(uint64_t) == work->kernel->params[arg].size;
    }
}

static void keep_bound(struct audit_work *work, binder *bind, struct giving giving)
{
    uint32_t kept = 0;

    giving.kernel = work->kernel;
    giving.capture = registry_capture();
    for (uint32_t i = 0; i < work->pointer_count; i++) {
        struct audit_pointer *pointer = &work->pointers[i];

        bind(pointer, &giving);
        if (pointer->meaning.allocation.generation != 0 || pointer->meaning.is_pageable)
            work->pointers[kept++] = *pointer;
    }
    work->pointer_count = kept;
    mark_sure_pointers(work);
}

void audit_forget_given(void)
{
    mutex_lock(&lock);
    TABLE_FREE_ALL(given_addresses);
    mutex_unlock(&lock);
}

void audit_bind_now(struct audit_work *work, const struct backtrace *here)
{
    keep_bound(work, bind_now, (struct giving){.here = here});
}

void audit_bind_and_remember(struct audit_work *work, const struct backtrace *here,
                             bool may_have_leftovers)
{
    keep_bound(work, bind_and_remember,
               (struct giving){.here = here, .may_have_leftovers = may_have_leftovers});
}

void audit_bind_captured(struct audit_work *work, const struct backtrace *here, bool checks_blocks)
{
    keep_bound(work, bind_captured, (struct giving){.here = here, .checks_blocks = checks_blocks});
}

void audit_bind_as_given(struct audit_work *work)
{
    keep_bound(work, bind_as_given, (struct giving){0});
}
