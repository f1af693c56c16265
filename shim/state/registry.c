/* The process's tables of driver allocations and of blocks.
 *
 * `lock` guards both. The engine only reads driver allocations, and must not wait while the tracker
 * judges a step. So those may be read under `table_lock` instead, and changing them takes both. */
#include "shim/state/registry.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "shim/locks.h"
#include "shim/report/knobs.h"
#include "shim/state/backtrace.h"
#include "shim/state/bypass.h"
#include "shim/state/observer.h"
#include "tracker/memory/pages.h"
#include "util/clock.h"
#include "util/inlining.h"

/* Without a dump, these are all the tracking. They stay out of line so that profiles show them. */
#define TRACKING __attribute__((noinline))

/* The tracker judges its first steps late, by when a framework has freed many thousands. */
enum {
    EXTRA_BLOCK_HISTORY = 3 * ALLOCATIONS_HISTORY
};

enum {
    LOGGED_DEVICES = 16,
    /* Entering this many takes less time than a short kernel and the sync behind it. */
    WORTH_APPLYING = BLOCK_LOG_SIZE / 8
};

static struct mutex lock = MUTEX(LOCK_REGISTRY);
static struct spinlock table_lock = SPINLOCK(LOCK_ALLOCATIONS);
static struct allocations table;
static struct pool_cache pool_cache; /* pool memory that the table has not been told of */
static struct blocks blocks;
static uint64_t block_counts[POOL_NAMES];
static uint64_t launch_count;
static uint32_t capture = 1;
static atomic_bool is_capture_number_used; /* changed under the lock */

/* With no observer, PyTorch's blocks are only logged until one is looked up. In most programs none
 * is. Each device has a log, whose writers PyTorch keeps apart. */
static struct block_log logs[LOGGED_DEVICES];
static atomic_uint log_count;       /* changed under the lock */
static atomic_bool are_logs_closed; /* set under the lock */

/* Copies for readers that take no lock. Each is released after the change that it counts, so a
 * reader that acquires a value and then looks at the table finds at least that change. */
static _Atomic uint64_t published_generation;
static _Atomic uint64_t published_frees;

/* Written under the lock. Whoever needs to see a free is ordered after it by the program. */
static _Atomic uint64_t free_count;

struct change {
    struct moment when;
    int saved_errno;
};

static void lock_up_to_date(bool closes_logs)
{
    observer_catch_up();
    mutex_lock(&lock);
    if (closes_logs && !are_logs_closed) {
        are_logs_closed = true;
        for (struct block_log *log = logs; log < logs + log_count; log++)
            block_log_close(log);
    }
    for (struct block_log *log = logs; log < logs + log_count; log++)
        if (!block_log_is_empty(log))
            block_counts[POOL_PYTORCH] += block_log_apply(log, POOL_PYTORCH, &blocks, &table);
}

/* With the lock. The end of a capture that failed is not announced, so it is noticed here. */
static uint32_t current_capture(void)
{
    bool is_capturing = bypass_is_capturing();

    capture += !is_capturing;
    atomic_store_explicit(&is_capture_number_used, is_capturing, memory_order_relaxed);
    return is_capturing ? capture : 0;
}

/* But for its launch and its capture. */
static struct moment this_moment(void)
{
    static _Thread_local uint32_t thread;

    if (thread == 0)
        thread = (uint32_t)gettid();
    return (struct moment){
        .time_ns = knobs.dump ? clock_ns() : 0,
        .backtrace = knobs.dump ? backtrace_here() : NULL,
        .thread = thread,
    };
}

static struct change begin_change(void)
{
    struct change change = {.saved_errno = errno};

    change.when = this_moment();
    lock_up_to_date(false);
    spinlock_lock(&table_lock);
    change.when.launch = launch_count;
    change.when.capture = current_capture();
    return change;
}

static void publish_and_unlock(void)
{
    atomic_store_explicit(&published_generation, table.generation, memory_order_release);
    atomic_store_explicit(&published_frees, table.watched_frees + blocks.table.watched_frees,
                          memory_order_release);
    mutex_unlock(&lock);
}

static void end_change(const struct change *change)
{
    spinlock_unlock(&table_lock);
    publish_and_unlock();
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

    atomic_store_explicit(&free_count, registry_frees() + 1, memory_order_relaxed);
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

static void enter_block(struct block_change change, enum pool_name pool, const struct moment *when,
                        bool has_graph_pool)
{
    /* Zeroing a new one would take as long as all the rest. */
    static struct allocation made = {.kind = ALLOCATION_BLOCK};

    if (change.size == 0) {
        blocks_free(&blocks, change.base, when);
        return;
    }
    made.base = change.base;
    made.size = change.size;
    made.pool = pool;
    made.in_graph_pool = has_graph_pool && when->capture != 0;
    made.allocated = *when;
    block_counts[pool]++;
    blocks.table.extra_history = knobs.dump ? EXTRA_BLOCK_HISTORY : 0;
    blocks_add(&blocks, &table, &made);
}

TRACKING void registry_enter_block(struct block_change change, enum pool_name pool,
                                   struct moment when)
{
    mutex_lock(&lock);
    when.launch = launch_count;
    enter_block(change, pool, &when, false);
    publish_and_unlock();
}

TRACKING FAST_PATH static void change_block(struct block_change block, enum pool_name pool,
                                            bool has_graph_pool)
{
    if (observer && !bypass_is_capturing() &&
        !atomic_load_explicit(&is_capture_number_used, memory_order_relaxed)) {
        struct moment when = this_moment();

        observer->block_changed(block, pool, &when);
        return;
    }

    struct change change = begin_change();

    enter_block(block, pool, &change.when, has_graph_pool);
    end_change(&change);
}

TRACKING void registry_note_block(uint64_t base, uint64_t size, enum pool_name pool,
                                  bool has_graph_pool)
{
    change_block((struct block_change){base, size}, pool, has_graph_pool);
}

TRACKING void registry_note_block_free(uint64_t base)
{
    change_block((struct block_change){.base = base}, POOL_NAMES, false);
}

bool registry_log_block(unsigned device, struct block_change change)
{
    return LIKELY(device < LOGGED_DEVICES) && block_log_append(&logs[device], change);
}

void registry_open_log(unsigned device)
{
    if (observer || are_logs_closed || device >= LOGGED_DEVICES)
        return;
    mutex_lock(&lock);
    if (!are_logs_closed) {
        log_count = MAX(log_count, device + 1);
        block_log_open(&logs[device]);
    }
    mutex_unlock(&lock);
}

SLOW_PATH static void apply_and_reopen(struct block_log *log)
{
    int saved_errno = errno;

    lock_up_to_date(false);
    if (!are_logs_closed)
        block_log_open(log);
    publish_and_unlock();
    errno = saved_errno;
}

void registry_use_idle_time(void)
{
    for (unsigned device = 0; device < log_count; device++)
        if (block_log_used(&logs[device]) >= WORTH_APPLYING)
            apply_and_reopen(&logs[device]);
}

void registry_note_earlier_block(uint64_t base, uint64_t size, enum pool_name pool)
{
    struct change change = begin_change();

    block_counts[pool]++;
    blocks_add(
        &blocks, &table,
        &(struct allocation){.base = base, .size = size, .kind = ALLOCATION_BLOCK, .pool = pool});
    end_change(&change);
}

void registry_count_blocks(uint64_t counts[POOL_NAMES])
{
    lock_up_to_date(false);
    memcpy(counts, block_counts, sizeof block_counts);
    mutex_unlock(&lock);
}

bool registry_has_blocks(void)
{
    lock_up_to_date(false);

    bool answer = table.blocks != NULL;

    mutex_unlock(&lock);
    return answer;
}

uint32_t registry_capture(void)
{
    mutex_lock(&lock);

    uint32_t number = current_capture();

    mutex_unlock(&lock);
    return number;
}

void registry_watch(uint64_t address, uint32_t given_in_capture)
{
    locks_assert_held(LOCK_REGISTRY);
    spinlock_lock(&table_lock);
    allocations_watch(&table, address, given_in_capture);
    spinlock_unlock(&table_lock);
    allocations_watch(&blocks.table, address, given_in_capture);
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
    spinlock_lock(&table_lock);
    allocations_disown(&table, base, size);
    spinlock_unlock(&table_lock);
    registry_unlock();
}

uint64_t registry_generation(void)
{
    return atomic_load_explicit(&published_generation, memory_order_acquire);
}

uint64_t registry_frees(void)
{
    return atomic_load_explicit(&free_count, memory_order_relaxed);
}

uint64_t registry_watched_frees(void)
{
    observer_catch_up();
    return atomic_load_explicit(&published_frees, memory_order_acquire);
}

void registry_note_launches(uint64_t launches)
{
    locks_assert_held(LOCK_REGISTRY);
    launch_count = launches;
}

/* With the lock, and it returns with both. */
static void empty_pool_cache(void)
{
    int saved_errno = errno;

    spinlock_lock(&table_lock);
    pool_cache_empty(&pool_cache, &table);
    errno = saved_errno;
}

static bool copy_and_unlock(const struct allocation *live, struct allocation *found)
{
    if (live)
        *found = *live;
    spinlock_unlock(&table_lock);
    return live != NULL;
}

TRACKING bool registry_find_live(uint64_t address, struct allocation *found)
{
    spinlock_lock(&table_lock);
    if (pool_cache.count > 0) {
        spinlock_unlock(&table_lock);
        mutex_lock(&lock);
        empty_pool_cache();
        mutex_unlock(&lock);
    }
    return copy_and_unlock(allocations_find_live(&table, address), found);
}

TRACKING bool registry_find_plain(uint64_t address, struct allocation *found)
{
    spinlock_lock(&table_lock);

    const struct allocation *live = allocations_find_live(&table, address);
    bool is_plain = live && (live->kind == ALLOCATION_DEVICE || live->kind == ALLOCATION_PITCHED);

    return copy_and_unlock(is_plain ? live : NULL, found);
}

TRACKING bool registry_is_device_memory(uint64_t address, const void *context)
{
    static struct pages pages;

    spinlock_lock(&table_lock);

    bool answer = pages_is_device_memory(&pages, &table, address, context);

    spinlock_unlock(&table_lock);
    return answer;
}

const struct allocations *registry_lock(void)
{
    int saved_errno = errno;

    lock_up_to_date(true);
    if (pool_cache.count > 0) {
        empty_pool_cache();
        spinlock_unlock(&table_lock);
    }
    blocks_catch_up(&blocks);
    errno = saved_errno;
    return &table;
}

void registry_unlock(void)
{
    mutex_unlock(&lock);
}
