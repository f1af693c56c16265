#include "shim/submit/ordered_memory.h"

#include "shim/guard/sharing.h"
#include "shim/report/knobs.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/submit/enqueue.h"
#include "shim/submit/flush.h"
#include "shim/submit/per_thread.h"
#include "util/table.h"

enum {
    /* For the streams to reach frees that have just been released. A sync could take for ever. */
    PATIENCE_NS = 250 * NS_PER_MS
};

/* One that the program has, and whose free could be held. */
struct live_block {
    struct held_free as_freed;
    CUcontext context;
    UT_hash_handle hh;
};

static struct {
    struct spinlock lock;
    struct live_block *all;
} blocks = {.lock = SPINLOCK(LOCK_POOL_BLOCKS)};

static uint64_t most_bytes(void)
{
    return (uint64_t)knobs.pool_mb << 20;
}

static struct live_block *take(CUdeviceptr address)
{
    struct live_block *block;

    spinlock_lock(&blocks.lock);
    HASH_FIND(hh, blocks.all, &address, sizeof address, block);
    if (block)
        HASH_DEL(blocks.all, block);
    spinlock_unlock(&blocks.lock);
    return block;
}

static void add(const struct held_free *as_freed, CUcontext context)
{
    struct live_block *block = malloc(sizeof *block);

    if (!block)
        return;
    *block = (struct live_block){.as_freed = *as_freed, .context = context};
    spinlock_lock(&blocks.lock);
    HASH_ADD(hh, blocks.all, as_freed.address, sizeof(CUdeviceptr), block);

    bool is_added = TABLE_ADDED(block);

    spinlock_unlock(&blocks.lock);
    if (!is_added)
        free(block);
}

bool ordered_memory_reuse(struct flush_cause *cause, CUdeviceptr *address, size_t size,
                          CUmemoryPool pool, CUstream stream)
{
    struct admission admission;

    if (!address || !enqueue_begin_beside(&admission, per_thread_stand_in(stream)))
        return false;

    struct held_free found = {.size = size, .pool = pool, .slot = (uint8_t)admission.slot};
    CUcontext context = queue_stream(admission.queue, admission.slot).context;
    bool is_found = held_frees_take(&admission.queue->frees, &found);
    bool must_release = !is_found && held_frees_note_miss(&admission.queue->frees, size);

    enqueue_end(&admission);
    if (must_release)
        flush_with_frees(cause, stream);
    if (is_found) {
        add(&found, context);
        *address = found.address;
    }
    return is_found;
}

/* At a sync, a pool gives back what it has beyond its threshold. */
static bool pool_keeps_memory(CUmemoryPool pool, CUdeviceptr address)
{
    cuuint64_t threshold = 0;

    if (!pool)
        pool = (CUmemoryPool)driver_pointer_attribute(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address);
    return pool && driver.cuMemPoolGetAttribute &&
           driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold) ==
               CUDA_SUCCESS &&
           threshold >= most_bytes();
}

void ordered_memory_note(CUdeviceptr address, size_t size, CUmemoryPool pool, CUstream stream)
{
    struct stream_key key = {driver_current_context(), per_thread_stand_in(stream)};
    struct stream_state state;

    ordered_memory_forget(address);
    /* Only for a stream of the current context is it known whose current pool was meant. */
    if (size > 0 && size <= most_bytes() && bypass_reason() == REASON_NONE &&
        streams_find(key, &state) && state.can_hold)
        add(&(struct held_free){.size = size,
                                .pool = pool,
                                .address = address,
                                .outlasts_waits = pool_keeps_memory(pool, address)},
            key.context);
}

static bool hold(struct live_block *block, CUstream stream, bool *is_full)
{
    struct admission admission;

    /* The guard must still find it shared when it comes to the held launches. */
    if (sharing_is_reached_from(&block->as_freed.address, sizeof(CUdeviceptr)) ||
        !enqueue_begin_beside(&admission, stream))
        return false;

    bool is_own = queue_stream(admission.queue, admission.slot).context == block->context;

    block->as_freed.slot = (uint8_t)admission.slot;
    *is_full = is_own && !held_frees_add(&admission.queue->frees, &block->as_freed, most_bytes());
    enqueue_end(&admission);
    return is_own && !*is_full;
}

bool ordered_memory_free(struct flush_cause *cause, CUdeviceptr address, CUstream stream)
{
    struct live_block *block = take(address);
    /* If it is being freed twice, the driver must know of the first time in order to refuse. */
    bool must_release = !block;
    bool is_held = block && hold(block, per_thread_stand_in(stream), &must_release);

    free(block);
    if (must_release)
        flush_with_frees(cause, stream);
    return is_held;
}

void ordered_memory_forget(CUdeviceptr address)
{
    free(take(address));
}

void ordered_memory_forget_all(void)
{
    spinlock_lock(&blocks.lock);
    TABLE_FREE_ALL(blocks.all);
    spinlock_unlock(&blocks.lock);
}

bool ordered_memory_make_room(bool is_out_of_memory)
{
    static struct flush_cause cause = {.name = "out of memory"};
    static _Thread_local uint64_t patient_until_ns;

    if (is_out_of_memory && flush_release_frees(&cause))
        patient_until_ns = clock_ns() + PATIENCE_NS;
    else if (is_out_of_memory && clock_ns() < patient_until_ns)
        spin_sleep(NS_PER_MS);
    else
        patient_until_ns = 0;
    return patient_until_ns != 0;
}
