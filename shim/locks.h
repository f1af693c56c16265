/* Every lock of the library: what it guards, and the order in which locks are taken.
 *
 * A thread takes a lock only while all that it holds come earlier in the list, so it never holds
 * two of one rank. Builds with CGSHIM_CHECK_LOCKS, which are all those of the tests' own, abort on
 * any other order.
 *
 * A driver call that submits work can block for as long as a kernel runs, and that kernel may be
 * waiting for another thread. So across such a call a thread holds only locks that belong to the
 * stream in question: LOCK_STAGING_BLOCK and LOCK_SUBMIT. No dl* call is made under any lock, since
 * a library's constructor may be calling CUDA under the loader's. */
#pragma once

#include <pthread.h>

#include "util/spin.h"

enum lock_rank {
    LOCK_PROCESS,       /* starting up, and the process's role */
    LOCK_PRIMARY,       /* one device's primary context, across its retain, release or reset */
    LOCK_STAGING_BLOCK, /* one stream's block for re-aligned copies, from copy in to copy back */
    LOCK_PAUSE,         /* changing or removing what held work refers to */
    LOCK_SUBMIT,        /* one queue's tail: the right to give its work to the driver */
    LOCK_DESTROYED,     /* the work left on destroyed streams */
    LOCK_STAGING,       /* the list of staging blocks */
    LOCK_REALIGN,       /* each kernel's history of alignments */
    LOCK_POOL,          /* which streams each queue serves */
    LOCK_QUEUE,         /* one queue's head, its policy, its held frees, and its worker's state */
    LOCK_CAPTURES,      /* the program's captures that are under way */
    LOCK_STREAMS,       /* the table of streams */
    LOCK_EVENTS,        /* the table of events */
    LOCK_POOL_BLOCKS,   /* the stream-ordered allocations whose frees can be held */
    LOCK_CACHE,         /* the graph cache, but for the nodes of a graph that is in use */
    LOCK_CONFIGS,       /* the table of launch configurations */
    LOCK_SETTINGS,      /* the function attributes that the program has set */
    LOCK_IMAGES,        /* the loaded images, and the queue of those to read */
    LOCK_AUDIT,         /* the program's executable graphs */
    LOCK_BINDINGS,      /* which allocation each address given to a graph was meant for */
    LOCK_WATCH,         /* the tracker, the timeline, and reading the journal */
    LOCK_JOURNAL,       /* appending to it */
    LOCK_KERNELS,       /* the kernels, and their handles */
    LOCK_SHARING,       /* the ranges of shared memory */
    LOCK_REGISTRY,      /* the tables of allocations and of blocks */
    LOCK_ALLOCATIONS,   /* enough to read the former; a change to it needs both */
    LOCK_BACKTRACES,    /* the recorded call stacks */
    LOCK_FINDINGS,      /* the table of findings */
    LOCK_STATS,         /* the stats file, and reading the step timer */
    LOCK_DUMP,          /* the dump's buffer and file */
    LOCK_ATTACHMENTS,   /* the uses of contexts that cuCtxAttach has added */
    LOCK_UNKNOWN,       /* the API table's spare rows, for functions that api.txt lacks */
    LOCK_REDIRECT,      /* rewriting call slots; only tried, so dl* calls are safe */
    LOCK_HANDLES,       /* the state of the libraries' handles, plans and variant packs */
    LOCK_RANKS,
};

#ifdef CGSHIM_CHECK_LOCKS
void locks_note_taking(enum lock_rank rank);
void locks_note_released(enum lock_rank rank);
void locks_assert_held(enum lock_rank rank);
#else
#define locks_note_taking(rank) (void)(rank)
#define locks_note_released(rank) (void)(rank)
#define locks_assert_held(rank) (void)(rank)
#endif

struct mutex {
    pthread_mutex_t mutex;
    enum lock_rank rank;
};

#define MUTEX(rank)                     \
    {                                   \
        PTHREAD_MUTEX_INITIALIZER, rank \
    }

static inline void mutex_lock(struct mutex *lock)
{
    locks_note_taking(lock->rank);
    pthread_mutex_lock(&lock->mutex);
}

static inline void mutex_unlock(struct mutex *lock)
{
    pthread_mutex_unlock(&lock->mutex);
    locks_note_released(lock->rank);
}

/* The mutex is released during the wait, and held again after it. */
static inline void mutex_wait(struct mutex *lock, pthread_cond_t *condition)
{
    locks_assert_held(lock->rank);
    pthread_cond_wait(condition, &lock->mutex);
}

/* For a forked child, where no other thread can take or release it. */
static inline bool mutex_is_free(struct mutex *lock)
{
    return pthread_mutex_trylock(&lock->mutex) == 0 && pthread_mutex_unlock(&lock->mutex) == 0;
}

/* Cheaper than a mutex, since its release is a plain store. */
struct spinlock {
    atomic_bool is_taken;
    enum lock_rank rank;
};

#define SPINLOCK(rank) \
    {                  \
        false, rank    \
    }

static inline bool spinlock_try(struct spinlock *lock)
{
    if (!spin_try_lock(&lock->is_taken))
        return false;
    locks_note_taking(lock->rank);
    return true;
}

static inline void spinlock_lock(struct spinlock *lock)
{
    locks_note_taking(lock->rank);
    spin_lock(&lock->is_taken);
}

static inline void spinlock_unlock(struct spinlock *lock)
{
    spin_unlock(&lock->is_taken);
    locks_note_released(lock->rank);
}
