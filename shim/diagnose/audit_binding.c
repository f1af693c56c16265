/* Ties the words of a graph's node to the allocations that they were meant for. */
#include "shim/diagnose/audit_binding.h"

#include <stdlib.h>

#include "shim/locks.h"
#include "shim/state/driver.h"
#include "shim/state/registry.h"
#include "util/readable.h"
#include "util/table.h"

enum {
    MAX_GIVEN = 1 << 17,
    SMALL_INTEGER = 1 << 20,
};

struct given_key {
    uint64_t address;
    uint64_t place;
};

struct given {
    struct given_key key;
    struct audit_target target;
    UT_hash_handle hh;
};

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

static struct audit_target target_of(const struct allocation *allocation)
{
    return (struct audit_target){allocation->generation, allocation->base, allocation->size,
                                 allocation->handle, allocation->kind};
}

/* The allocation that was live at the address when the program gave it, or zero. That memory once
 * lay there says nothing: the host may have had the range since, for a stack or for its heap.
 *
 * A capture is read only at its end, so memory that was freed in the course of it counts, unless
 * something else has taken its place. */
static struct audit_target look_up(uint64_t address)
{
    const struct allocation *found = allocations_find(registry_lock(), address);
    bool live = found && found->live;
    bool just_freed = found && !live && registry_is_in_this_capture(&found->freed);
    struct audit_target target = found ? target_of(found) : (struct audit_target){0};

    registry_unlock();
    if (live || (just_freed && !driver_knows(address) &&
                 !memory_is_readable((const void *)(uintptr_t)address, 1)))
        return target;
    return (struct audit_target){0};
}

/* A narrow member and the padding after it make one word: the member's value in the low bytes, and
 * often the rest of an old pointer in the high ones. */
static bool looks_like_padding(const struct audit_pointer *pointer)
{
    uint32_t low = (uint32_t)pointer->address;

    return !pointer->place.whole && pointer->address != pointer->target.base &&
           (low % sizeof low != 0 || low < SMALL_INTEGER);
}

static bool is_pointer(const struct audit_pointer *pointer)
{
    return pointer->target.generation != 0 && !looks_like_padding(pointer);
}

static struct given_key key_of(const struct audit_pointer *pointer)
{
    return (struct given_key){pointer->address, word_order(pointer->place)};
}

static struct given *find_entry(const struct audit_pointer *pointer)
{
    struct given_key key = key_of(pointer);
    struct given *entry;

    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): all of the key is set
    HASH_FIND(hh, given_addresses, &key, sizeof key, entry);
    return entry;
}

static struct given *take_entry(const struct audit_pointer *pointer)
{
    struct given *entry = find_entry(pointer);

    if (!entry && HASH_COUNT(given_addresses) < MAX_GIVEN)
        return malloc(sizeof *entry);
    entry = entry ? entry : given_addresses;
    HASH_DEL(given_addresses, entry);
    return entry;
}

static void remember(const struct audit_pointer *pointer)
{
    mutex_lock(&lock);
    struct given *entry = take_entry(pointer);

    if (entry) {
        *entry = (struct given){.key = key_of(pointer), .target = pointer->target};
        HASH_ADD(hh, given_addresses, key, sizeof entry->key, entry);
        if (!TABLE_ADDED(entry))
            free(entry);
    }
    mutex_unlock(&lock);
}

static void bind_now(struct audit_pointer *pointer)
{
    pointer->target = look_up(pointer->address);
}

static void bind_and_remember(struct audit_pointer *pointer)
{
    bind_now(pointer);
    remember(pointer);
}

static void bind_as_given(struct audit_pointer *pointer)
{
    mutex_lock(&lock);
    const struct given *entry = find_entry(pointer);

    if (entry)
        pointer->target = entry->target;
    mutex_unlock(&lock);
}

static void keep_bound(struct audit_work *work, void (*bind)(struct audit_pointer *pointer))
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < work->pointer_count; i++) {
        bind(&work->pointers[i]);
        if (is_pointer(&work->pointers[i]))
            work->pointers[kept++] = work->pointers[i];
    }
    work->pointer_count = kept;
}

/* An allocator hands an address out again by chance. It is no chance where the program names the
 * address, or names the memory by its handle. */
static bool is_restored(const struct audit_target *then, const struct allocation *now)
{
    if (now->kind != then->kind)
        return false;
    if (now->kind == ALLOCATION_IMPORTED)
        return now->handle == then->handle && now->base == then->base;
    return now->kind == ALLOCATION_MAPPED || now->kind == ALLOCATION_REGISTERED;
}

bool audit_is_sound(struct audit_pointer *pointer)
{
    struct allocation now;

    if (!registry_find_live(pointer->address, &now))
        return false;
    if (is_restored(&pointer->target, &now))
        pointer->target = target_of(&now);
    return now.generation == pointer->target.generation;
}

void audit_forget_given(void)
{
    mutex_lock(&lock);
    TABLE_FREE_ALL(given_addresses);
    mutex_unlock(&lock);
}

void audit_bind_now(struct audit_work *work)
{
    keep_bound(work, bind_now);
}

void audit_bind_and_remember(struct audit_work *work)
{
    keep_bound(work, bind_and_remember);
}

void audit_bind_as_given(struct audit_work *work)
{
    keep_bound(work, bind_as_given);
}
