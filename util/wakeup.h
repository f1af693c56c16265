/* Lets one thread sleep until another has something for it, with no wake-up lost.
 *
 * The sleeper takes a ticket before it looks for work. A signal that comes after that look has
 * changed the count, so the kernel refuses the sleep. */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/clock.h"

#define WAKEUP_NO_LIMIT UINT64_MAX

struct wakeup {
    _Atomic uint32_t count;
};

/* Acquire: a ticket that has seen a signal also sees the work that came with it. */
static inline uint32_t wakeup_ticket(struct wakeup *wakeup)
{
    return atomic_load_explicit(&wakeup->count, memory_order_acquire);
}

static inline void wakeup_wait(struct wakeup *wakeup, uint32_t ticket, uint64_t limit_ns)
{
    struct timespec limit = clock_timespec(limit_ns);

    syscall(SYS_futex, &wakeup->count, FUTEX_WAIT_PRIVATE, ticket,
            limit_ns == WAKEUP_NO_LIMIT ? NULL : &limit);
}

static inline void wakeup_signal(struct wakeup *wakeup)
{
    atomic_fetch_add_explicit(&wakeup->count, 1, memory_order_release);
    syscall(SYS_futex, &wakeup->count, FUTEX_WAKE_PRIVATE, 1);
}
