/* The process's table of driver allocations, behind one lock. */
#include "shim/state/registry.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "shim/locks.h"
#include "shim/report/knobs.h"
#include "shim/state/backtrace.h"
#include "shim/state/bypass.h"
#include "tracker/memory/pages.h"
#include "tracker/memory/pool_cache.h"
#include "util/clock.h"

/* Without a dump, these are all the tracking. They stay out of line so that profiles show them. */
#define TRACKING __attribute__((noinline))

static struct mutex lock = MUTEX(LOCK_REGISTRY);
static struct allocations table;
static struct pool_cache pool_cache; /* pool memory that the table has not been told of */
static uint32_t capture = 1;

/* Copies for readers that take no lock. Each is released after the change that it counts, so a
 * reader that acquires a value and then looks at the table finds at least that change. */
static _Atomic uint64_t published_generation;
static _Atomic uint64_t published_frees;

/* Relaxed: it only dates events for the reports. */
static _Atomic uint64_t launch_count;

struct change {
    struct moment when;
    int saved_errno;
};

static struct change begin_change(void)
{
    static _Thread_local uint32_t thread;
    struct change change = {.saved_errno = errno};

    if (thread == 0)
        thread = (uint32_t)gettid();
    change.when = (struct moment){
        .time_ns = knobs.dump ? clock_ns() : 0,
        .launch = atomic_load_explicit(&launch_count, memory_order_relaxed),
        .backtrace = knobs.backtrace ? backtrace_here() : NULL,
        .thread = thread,
    };
    mutex_lock(&lock);
    if (bypass_is_capturing())
        change.when.capture = capture;
    else
        capture++; /* the end of a capture that failed is not announced */
    return change;
}

static void end_change(const struct change *change)
{
    atomic_store_explicit(&published_generation, table.generation, memory_order_release);
    atomic_store_explicit(&published_frees, table.frees + pool_cache.frees, memory_order_release);
    mutex_unlock(&lock);
    errno = change->saved_errno;
}

TRACKING void registry_note_alloc(uint64_t base, uint64_t size, enum allocation_kind kind,
                                  const void *context)
{
    struct change change = begin_change();
    struct allocation made = {
        .base = base, .size = size, .kind = kind, .context = context, .allocated = change.when};

    if (kind == ALLOCATION_POOL) {
        pool_cache_add(&pool_cache, &table, &made);
    } else {
        pool_cache_empty(&pool_cache, &table);
        allocations_add(&table, &made);
    }
    end_change(&change);
}

TRACKING void registry_note_free(uint64_t base, uint64_t size, uint64_t generation)
{
    struct change change = begin_change();

    if (!pool_cache_free(&pool_cache, base, generation, &change.when))
        allocations_free(&table, base, size, generation, &change.when);
    end_change(&change);
}

void registry_note_context_end(const void *context, uint64_t generation)
{
    struct change change = begin_change();

    allocations_free_context(&table, context, generation, &change.when);
    end_change(&change);
}

void registry_note_open(uint64_t base, uint64_t size, uint64_t handle, const void *context)
{
    struct change change = begin_change();

    pool_cache_empty(&pool_cache, &table);
    allocations_open(&table, &(struct allocation){.base = base,
                                                  .size = size,
                                                  .kind = ALLOCATION_IMPORTED,
                                                  .context = context,
                                                  .handle = handle,
                                                  .allocated = change.when});
    end_change(&change);
}

void registry_note_close(uint64_t address, uint64_t generation)
{
    struct change change = begin_change();

    allocations_close(&table, address, generation, &change.when);
    end_change(&change);
}

bool registry_is_in_this_capture(const struct moment *when)
{
    locks_assert_held(LOCK_REGISTRY);
    return when->capture != 0 && when->capture == capture;
}

void registry_note_capture_end(void)
{
    mutex_lock(&lock);
    capture++;
    mutex_unlock(&lock);
}

void registry_note_graph_memory(uint64_t base, uint64_t size)
{
    registry_lock();
    allocations_disown(&table, base, size);
    registry_unlock();
}

uint64_t registry_generation(void)
{
    return atomic_load_explicit(&published_generation, memory_order_acquire);
}

uint64_t registry_frees(void)
{
    return atomic_load_explicit(&published_frees, memory_order_acquire);
}

void registry_note_launches(uint64_t launches)
{
    atomic_store_explicit(&launch_count, launches, memory_order_relaxed);
}

static bool copy_and_unlock(const struct allocation *live, struct allocation *found)
{
    if (live)
        *found = *live;
    registry_unlock();
    return live != NULL;
}

TRACKING bool registry_find_live(uint64_t address, struct allocation *found)
{
    return copy_and_unlock(allocations_find_live(registry_lock(), address), found);
}

TRACKING bool registry_find_plain(uint64_t address, struct allocation *found)
{
    mutex_lock(&lock);

    const struct allocation *live = allocations_find_live(&table, address);
    bool is_plain = live && (live->kind == ALLOCATION_DEVICE || live->kind == ALLOCATION_PITCHED);

    return copy_and_unlock(is_plain ? live : NULL, found);
}

TRACKING bool registry_is_device_memory(uint64_t address, const void *context)
{
    static struct pages pages;

    mutex_lock(&lock);

    bool answer = pages_is_device_memory(&pages, &table, address, context);

    registry_unlock();
    return answer;
}

const struct allocations *registry_lock(void)
{
    int saved_errno = errno;

    mutex_lock(&lock);
    pool_cache_empty(&pool_cache, &table);
    errno = saved_errno;
    return &table;
}

void registry_unlock(void)
{
    mutex_unlock(&lock);
}
