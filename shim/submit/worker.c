#include "shim/submit/worker.h"

#include <linux/futex.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/policy/policy.h"
#include "shim/queue/queue.h"
#include "shim/report/log.h"
#include "shim/submit/execute.h"
#include "shim/submit/submit_lock.h"
#include "util/cpus.h"
#include "util/thread.h"
#include "util/ticks.h"

enum {
    /* Waking the thread costs the caller a system call, so it stays up through a short lull. */
    LINGER_NS = 2 * NS_PER_MS,
    /* Each look at the head takes a cache line away from the caller. */
    LOOK_INTERVAL_NS = 25 * NS_PER_US,
    /* In a virtual machine, naps of 125 us slowed the program as much as polling did, probably
     * because the host spins through a short sleep. */
    NAP_NS = 450 * NS_PER_US,
    TIMER_SLACK_NS = NS_PER_US,
};

#define FOREVER UINT64_MAX

enum state {
    ASLEEP, /* until the next hold */
    DOZING, /* until the deadline, the end of a nap, or a caller's wake-up */
    POLLING,
};

/* What the thread saw when it last looked. */
struct activity {
    struct reading looked;
    uint64_t head;
    uint64_t stamp;
    uint64_t held_ns;
};

bool worker_submits;

/* Written with the queue lock, which orders going to sleep against the next hold. */
static _Atomic uint32_t state = ASLEEP;
static atomic_bool is_polling_wanted; /* by the latest hold */

/* Only kept while the thread does not poll, and so cannot tell the time of a hold by looking. */
static _Atomic uint64_t last_hold_stamp;

/* On a line of its own, since callers read the others at every launch. */
static struct {
    _Alignas(CACHE_LINE) atomic_bool is_sending;
} own;

bool worker_is_sending(void)
{
    return own.is_sending;
}

static uint64_t max_hold_ns(void)
{
    return (uint64_t)knobs.max_hold_us * NS_PER_US;
}

bool worker_note_hold(bool wants_polling)
{
    enum state was = atomic_load_explicit(&state, memory_order_relaxed);

    if (wants_polling != atomic_load_explicit(&is_polling_wanted, memory_order_relaxed))
        atomic_store_explicit(&is_polling_wanted, wants_polling, memory_order_relaxed);
    if (was == POLLING)
        return false;
    atomic_store_explicit(&last_hold_stamp, ticks_now(), memory_order_relaxed);
    if (was == DOZING && !wants_polling)
        return false;
    state = wants_polling ? POLLING : DOZING;
    return true;
}

void worker_wake(void)
{
    syscall(SYS_futex, &state, FUTEX_WAKE_PRIVATE, 1);
}

/* Returns at once if anything has been held since `head`, and the state would have to change. */
static void rest(enum state as, uint64_t head, uint64_t limit_ns)
{
    struct timespec limit = clock_timespec(limit_ns);

    if (state != as) {
        queue_lock();
        if (queue_head() == head)
            state = as;
        queue_unlock();
    }
    syscall(SYS_futex, &state, FUTEX_WAIT_PRIVATE, as, limit_ns == FOREVER ? NULL : &limit);
}

/* Returns false if there was nothing to send, or a caller is sending it. */
static bool drain(uint64_t position)
{
    if (queue_tail() >= position || !submit_lock_try_take())
        return false;
    atomic_store_explicit(&own.is_sending, true, memory_order_relaxed);
    engine_drain(position, true);
    atomic_store_explicit(&own.is_sending, false, memory_order_relaxed);
    submit_lock_put_bound();
    return true;
}

static bool drain_posted(void)
{
    return drain(atomic_load_explicit(&queue.posted, memory_order_acquire));
}

static void poll_for_batches(void)
{
    uint64_t end = clock_ns() + LOOK_INTERVAL_NS;

    do {
        for (int i = 0; i < 8; i++) {
            drain_posted();
            spin_relax();
        }
    } while (clock_ns() < end);
    /* In case the core is not as spare as it seemed. */
    sched_yield();
}

static void doze(uint64_t head, uint64_t limit_ns)
{
    if (!drain_posted())
        rest(DOZING, head, worker_submits ? MIN(limit_ns, NAP_NS) : limit_ns);
}

static void expire(const struct activity *activity)
{
    queue_lock();
    if (queue_head() == activity->head && last_hold_stamp == activity->stamp)
        policy_expire();

    uint64_t ready = queue.ready;

    queue_unlock();
    drain(ready);
    /* A caller has the baton, and may be blocked in the driver for long. */
    if (queue_tail() < ready)
        spin_sleep(MIN(max_hold_ns(), NS_PER_MS));
}

/* Returns the time. */
static uint64_t look(struct activity *activity)
{
    uint64_t head = queue_head();
    uint64_t stamp = last_hold_stamp;
    struct reading now = ticks_read();

    if (head != activity->head && state == POLLING)
        activity->held_ns = now.ns;
    else if (stamp != activity->stamp)
        activity->held_ns = ticks_to_ns(stamp, activity->looked, now);
    activity->looked = now;
    activity->head = head;
    activity->stamp = stamp;
    return now.ns;
}

static void *run(void *unused)
{
    struct activity activity = {.looked = ticks_read()};

    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    for (;;) {
        uint64_t now = look(&activity);
        uint64_t quiet_ns = now - activity.held_ns;
        bool is_holding = queue_tail() < activity.head;
        bool polls = state == POLLING && is_polling_wanted && quiet_ns < LINGER_NS;
        /* Polling notices a hold up to one look late, and its deadline up to one more. */
        uint64_t due_ns = quiet_ns + (polls ? 2 * LOOK_INTERVAL_NS : 0);

        if (is_holding && quiet_ns > 0 && due_ns >= max_hold_ns())
            expire(&activity);
        else if (polls)
            poll_for_batches();
        else if (is_holding)
            doze(activity.head, max_hold_ns() - due_ns);
        else if (quiet_ns < LINGER_NS)
            doze(activity.head, max_hold_ns());
        else
            rest(ASLEEP, activity.head, FOREVER);
    }
    return unused;
}

bool worker_start(void)
{
    worker_submits =
        knobs.thread == THREAD_AUTO ? cpus_have_one_to_spare() : knobs.thread != THREAD_OFF;
    log_info("held work is sent by its callers%s", worker_submits ? " or by our thread" : "");
    policy_start(worker_submits);
    return thread_start(run, "cgshim");
}
