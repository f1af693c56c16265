#include "shim/submit/pause.h"

#include <errno.h>
#include <pthread.h>

#include "shim/state/bypass.h"
#include "shim/state/context.h"
#include "shim/submit/flush.h"
#include "shim/submit/pool.h"

/* It rises after the bypass has begun and falls before that ends, so no end comes too early. */
static _Atomic uint64_t depth;

/* In a forked child, whose copies of the queues have no workers and may be locked for ever. */
static bool has_parents_queues;

static void note_fork(void)
{
    has_parents_queues = pool_count() > 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

void pause_begin(void)
{
    int saved_errno = errno;

    if (has_parents_queues || context_is_borrowed) {
        bypass_begin(REASON_PAUSED);
    } else {
        flush_begin_bypass(REASON_PAUSED);
        /* Not by this thread, which may be one that must not call CUDA. */
        flush_by_workers();
    }
    depth++;
    errno = saved_errno;
}

void pause_end(void)
{
    for (uint64_t seen = depth; seen > 0;) {
        if (atomic_compare_exchange_weak(&depth, &seen, seen - 1)) {
            bypass_end(REASON_PAUSED);
            return;
        }
    }
}
