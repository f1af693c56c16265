/* Ties the words of a graph's node to the allocations that they were meant for. */
#include "shim/watch/audit_binding.h"

#include <pthread.h>
#include <stdlib.h>

#include "shim/engine/driver.h"
#include "shim/watch/heap.h"
#include "tracker/table.h"

enum {
    MAX_GIVEN = 1 << 17
};

struct given {
    uint64_t address;
    struct audit_target target;
    bool was_live;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct given *given_addresses; /* least recently given first */

/* Memory that the heap does not follow, such as a module's variables, may lie where an allocation
 * once did. */
static bool driver_knows(uint64_t address)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    void *answer = &type;

    return driver.cuPointerGetAttributes(1, &attribute, &answer, address) == CUDA_SUCCESS &&
           type != 0;
}

/* Returns whether the address is in a live allocation. The target is zero if it was never in one.
 */
static bool look_up(uint64_t address, struct audit_target *target)
{
    const struct allocation *found = allocations_find(heap_lock(), address);
    bool live = found && found->live;

    *target = (struct audit_target){0};
    if (found)
        *target = (struct audit_target){found->generation, found->base, found->size, found->kind};
    heap_unlock();
    if (!live && target->generation != 0 && driver_knows(address))
        target->generation = 0;
    return live;
}

/* A word in a struct that was dead on arrival is left-over bytes, not a pointer. */
static bool is_pointer(const struct audit_pointer *pointer, bool was_live)
{
    return pointer->target.generation != 0 && (was_live || pointer->place.whole);
}

static struct given *take_entry(uint64_t address)
{
    struct given *entry;

    HASH_FIND(hh, given_addresses, &address, sizeof address, entry);
    if (!entry && HASH_COUNT(given_addresses) < MAX_GIVEN)
        return malloc(sizeof *entry);
    entry = entry ? entry : given_addresses;
    HASH_DEL(given_addresses, entry);
    return entry;
}

static void remember(const struct audit_pointer *pointer, bool was_live)
{
    pthread_mutex_lock(&lock);
    struct given *entry = take_entry(pointer->address);

    if (entry) {
        *entry = (struct given){
            .address = pointer->address, .target = pointer->target, .was_live = was_live};
        HASH_ADD(hh, given_addresses, address, sizeof entry->address, entry);
        if (!TABLE_ADDED(entry))
            free(entry);
    }
    pthread_mutex_unlock(&lock);
}

static bool bind_now(struct audit_pointer *pointer)
{
    return is_pointer(pointer, look_up(pointer->address, &pointer->target));
}

static bool bind_and_remember(struct audit_pointer *pointer)
{
    bool live = look_up(pointer->address, &pointer->target);

    remember(pointer, live);
    return is_pointer(pointer, live);
}

static bool bind_as_given(struct audit_pointer *pointer)
{
    struct given *entry;

    pthread_mutex_lock(&lock);
    HASH_FIND(hh, given_addresses, &pointer->address, sizeof pointer->address, entry);
    if (entry)
        pointer->target = entry->target;
    bool bound = entry && is_pointer(pointer, entry->was_live);

    pthread_mutex_unlock(&lock);
    return bound;
}

static void keep_bound(struct audit_work *work, bool (*bind)(struct audit_pointer *pointer))
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < work->pointer_count; i++) {
        if (bind(&work->pointers[i]))
            work->pointers[kept++] = work->pointers[i];
    }
    work->pointer_count = kept;
}

void audit_forget_given(void)
{
    pthread_mutex_lock(&lock);
    TABLE_FREE_ALL(given_addresses);
    pthread_mutex_unlock(&lock);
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
