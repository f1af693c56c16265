/* Waiting without a wake-up call, for waits that are nearly always short. */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "util/arch.h"
#include "util/clock.h"
#include "util/inlining.h"

enum {
    CACHE_LINE = 64
};

/* How many attempts each stage of a wait lasts until. */
enum {
    SPINS = 1024,
    YIELDS = SPINS + 512,
    NAPS = YIELDS + 256
};

static inline void spin_relax(void)
{
    arch_relax();
}

static inline void spin_sleep(uint64_t ns)
{
    struct timespec time = clock_timespec(ns);

    nanosleep(&time, NULL);
}

/* Spins at first, then yields in case the other side needs this core, then sleeps. */
static inline void spin_back_off(unsigned *attempts)
{
    if (*attempts < SPINS)
        spin_relax();
    else if (*attempts < YIELDS)
        sched_yield();
    else
        spin_sleep(*attempts < NAPS ? 20 * NS_PER_US : NS_PER_MS);
    *attempts += *attempts < NAPS;
}

static inline bool spin_is_sleeping(unsigned attempts)
{
    return attempts > YIELDS;
}

/* The relaxed load only spares the cache line while the lock is taken. The exchange acquires what
 * spin_unlock() released. */
static inline bool spin_try_lock(atomic_bool *lock)
{
    return !atomic_load_explicit(lock, memory_order_relaxed) &&
           !atomic_exchange_explicit(lock, true, memory_order_acquire);
}

RARE_PATH __attribute__((unused)) static void spin_lock_contended(atomic_bool *lock)
{
    for (unsigned attempts = 0; !spin_try_lock(lock);)
        spin_back_off(&attempts);
}

static inline void spin_lock(atomic_bool *lock)
{
    if (atomic_exchange_explicit(lock, true, memory_order_acquire))
        spin_lock_contended(lock);
}

static inline void spin_unlock(atomic_bool *lock)
{
    atomic_store_explicit(lock, false, memory_order_release);
}
