#include "shim/report/thread_times.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

#include "util/clock.h"

enum {
    MOST_THREADS = 32
};

static struct {
    _Atomic clockid_t clock; /* 0, which is no thread's, in a free slot */
    uint64_t last_ns;        /* 0 before the first reading */
} threads[MOST_THREADS];

/* 0 once the clock's thread has ended. */
static uint64_t read_ns(clockid_t clock)
{
    struct timespec time;

    if (clock_gettime(clock, &time) != 0)
        return 0;
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

void thread_times_add_caller(void)
{
    clockid_t clock;

    if (pthread_getcpuclockid(pthread_self(), &clock) != 0)
        return;
    for (size_t i = 0; i < MOST_THREADS; i++)
        if (atomic_compare_exchange_strong(&threads[i].clock, &(clockid_t){0}, clock))
            return;
}

uint64_t thread_times_since_last_ns(void)
{
    uint64_t used_ns = 0;

    for (size_t i = 0; i < MOST_THREADS; i++) {
        if (threads[i].clock == 0)
            continue;

        uint64_t now_ns = read_ns(threads[i].clock);

        if (threads[i].last_ns > 0 && now_ns > threads[i].last_ns)
            used_ns += now_ns - threads[i].last_ns;
        threads[i].last_ns = now_ns;
        if (now_ns == 0)
            threads[i].clock = 0;
    }
    return used_ns;
}

uint64_t thread_times_own_ns(void)
{
    return read_ns(CLOCK_THREAD_CPUTIME_ID);
}
