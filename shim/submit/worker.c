/* The worker is in one of the states of queue.h, and goes round one loop: take a ticket, look at
 * the ring, then send or sleep.
 *
 * A holder that finds it asleep, or wants it to poll, changes its state under the queue's lock and
 * signals. The worker changes its own state under the same lock, and only if nothing has been held
 * or posted since it looked. So held work never has a sleeping worker. A signal that comes between
 * the look and the sleep cancels the sleep, through the ticket. tests/model checks both. */
#include "shim/submit/worker.h"

#include <sys/param.h>
#include <sys/prctl.h>

#include "shim/report/knobs.h"
#include "shim/submit/execute.h"
#include "util/inlining.h"
#include "util/thread.h"
#include "util/ticks.h"

enum {
    /* Waking it costs the caller a system call, so it stays up through a short lull. */
    LINGER_NS = 2 * NS_PER_MS,
    /* Each look at the head takes a cache line away from the caller. */
    LOOKS_PER_HOLD = 10,
    SPIN_NS = 25 * NS_PER_US,
    /* About how long a caller has the submit lock for one batch. */
    FIRST_RETRY_NS = 25 * NS_PER_US,
    /* In a virtual machine, naps of 125 us slowed the program as much as polling did, probably
     * because the host spins through a short sleep. */
    NAP_NS = 450 * NS_PER_US,
    OPS_PER_STAMP = 8, /* in a brief interval */
    TIMER_SLACK_NS = NS_PER_US,
    HOLDS_PER_AGE = 5, /* unless the age is given */
};

/* What the worker saw when it last looked. */
struct worker {
    struct queue *queue;
    uint32_t ticket;
    struct reading looked;
    uint64_t head;
    uint64_t stamp;
    uint64_t held_ns; /* when the latest operation came */

    /* The open batch began before this position, and no earlier than that time. */
    uint64_t oldest_end;
    uint64_t oldest_ns;
};

static uint64_t max_age_ns(void)
{
    return (uint64_t)(knobs.max_age_us ? knobs.max_age_us : HOLDS_PER_AGE * knobs.max_hold_us) *
           NS_PER_US;
}

/* The worker looks at least this often while anything is held. */
static uint64_t max_hold_ns(void)
{
    return MIN((uint64_t)knobs.max_hold_us * NS_PER_US, max_age_ns() / 2);
}

static uint64_t look_interval_ns(void)
{
    return MIN(max_hold_ns() / LOOKS_PER_HOLD, NAP_NS);
}

/* A time stamp takes 20 ns, which only a brief interval notices. A worker that naps dates the other
 * operations by its last look before them. In a lasting interval that would now and then take a gap
 * just short of the deadline for a pause, which costs a batch its graph. */
static bool needs_stamp(const struct queue *queue)
{
    return !queue->policy.has_worker || !queue->policy.plan.is_brief ||
           queue->ring.head_count % OPS_PER_STAMP == 0;
}

bool worker_note_hold(struct queue *queue, bool wants_polling)
{
    /* Relaxed, since the lock orders these against the worker's own changes. */
    enum worker_state was = atomic_load_explicit(&queue->worker_state, memory_order_relaxed);

    if (UNLIKELY(wants_polling !=
                 atomic_load_explicit(&queue->wants_polling, memory_order_relaxed)))
        atomic_store_explicit(&queue->wants_polling, wants_polling, memory_order_relaxed);
    if (was == WORKER_POLLING)
        return false;

    bool must_wake = UNLIKELY(was != WORKER_DOZING || wants_polling);

    if (must_wake || needs_stamp(queue))
        atomic_store_explicit(&queue->last_hold_stamp, ticks_now(), memory_order_relaxed);
    if (!must_wake)
        return false;
    queue->worker_state = wants_polling ? WORKER_POLLING : WORKER_DOZING;
    return true;
}

void worker_wake(struct queue *queue)
{
    wakeup_signal(&queue->wakeup);
}

bool worker_await(struct fence fence, uint64_t patience_ns)
{
    struct queue *queue = fence.queue;
    uint64_t progress = queue->progress;
    uint64_t since_ns = clock_ns();

    queue->waiters++;
    for (unsigned attempts = 0; !fence_is_reached(fence) && clock_ns() - since_ns < patience_ns;) {
        spin_back_off(&attempts);
        /* A worker that has yet to be scheduled is not blocked. */
        if (progress != queue->progress || !queue->submit_lock.is_taken) {
            progress = queue->progress;
            since_ns = clock_ns();
        }
    }
    queue->waiters--;
    return fence_is_reached(fence);
}

static struct fence posted(struct queue *queue)
{
    return (struct fence){queue, ring_posted(&queue->ring)};
}

static void sleep_as(const struct worker *worker, enum worker_state state, uint64_t limit_ns)
{
    struct queue *queue = worker->queue;

    if (queue->worker_state != state) {
        spinlock_lock(&queue->lock);
        if (ring_head(&queue->ring) == worker->head && fence_is_reached(posted(queue)))
            queue->worker_state = state;
        spinlock_unlock(&queue->lock);
    }
    if (queue->worker_state == state)
        wakeup_wait(&queue->wakeup, worker->ticket, limit_ns);
}

/* A caller that has the submit lock may stop short of the fence, or be blocked for long. */
static void reach(struct fence fence)
{
    for (uint64_t ns = FIRST_RETRY_NS; !execute_as_worker(fence); ns = MIN(2 * ns, NS_PER_MS))
        spin_sleep(ns);
}

static void poll_until(struct queue *queue, uint64_t end_ns)
{
    do {
        for (int i = 0; i < 8; i++) {
            execute_as_worker(posted(queue));
            spin_relax();
        }
    } while (clock_ns() < end_ns);
}

static void poll_for_batches(const struct worker *worker)
{
    uint64_t end_ns = worker->looked.ns + look_interval_ns();
    uint64_t until_ns;

    do {
        until_ns = MIN(clock_ns() + SPIN_NS, end_ns);
        poll_until(worker->queue, until_ns);
        /* In case the core is not as spare as it seemed. */
        sched_yield();
    } while (until_ns < end_ns);
}

static void doze(const struct worker *worker, uint64_t limit_ns)
{
    struct fence fence = posted(worker->queue);

    if (!fence_is_reached(fence))
        reach(fence);
    else
        sleep_as(worker, WORKER_DOZING,
                 worker->queue->policy.has_worker ? MIN(limit_ns, NAP_NS) : limit_ns);
}

/* The open batch goes one by one: after a pause unless something has been added since the look, and
 * otherwise unless it is a later batch than the one that has grown old. */
static void expire(const struct worker *worker, bool is_pause)
{
    struct queue *queue = worker->queue;
    struct ring *ring = &queue->ring;

    spinlock_lock(&queue->lock);
    if (ring->open &&
        (is_pause ? ring_head(ring) == worker->head && queue->last_hold_stamp == worker->stamp
                  : ring->ready < worker->oldest_end)) {
        ring->open->reason = (uint8_t)policy_note_deadline(&queue->policy, is_pause);
        ring_close_batch(ring);
    }

    struct fence fence = {queue, ring->ready};

    spinlock_unlock(&queue->lock);
    reach(fence);
}

/* What is new has come since the last look. After a sleep, it has come just now. */
static void follow_oldest(struct worker *worker, uint64_t head, uint64_t now_ns)
{
    if (ring_tail(&worker->queue->ring) < worker->oldest_end)
        return;
    worker->oldest_end = head;
    worker->oldest_ns = MAX(worker->looked.ns, now_ns - MIN(now_ns, max_hold_ns()));
}

/* Returns how long ago the latest operation came, to within a look. */
static uint64_t look(struct worker *worker)
{
    struct queue *queue = worker->queue;

    worker->ticket = wakeup_ticket(&queue->wakeup);

    uint64_t head = ring_head(&queue->ring);
    uint64_t stamp = queue->last_hold_stamp;
    struct reading now = ticks_read();

    if (head != worker->head && queue->worker_state == WORKER_POLLING)
        worker->held_ns = now.ns - look_interval_ns();
    else if (stamp != worker->stamp)
        worker->held_ns = ticks_to_ns(stamp, worker->looked, now);
    else if (head != worker->head)
        worker->held_ns = worker->looked.ns;
    follow_oldest(worker, head, now.ns);
    worker->looked = now;
    worker->head = head;
    worker->stamp = stamp;
    return now.ns - worker->held_ns;
}

static void *run(void *queue_to_serve)
{
    struct queue *queue = queue_to_serve;
    struct worker worker = {.queue = queue, .looked = ticks_read()};

    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    for (;;) {
        uint64_t quiet_ns = look(&worker);
        bool is_holding = ring_tail(&queue->ring) < worker.head;
        bool polls =
            queue->worker_state == WORKER_POLLING && queue->wants_polling && quiet_ns < LINGER_NS;
        /* Polling would notice the deadline up to one look late. */
        uint64_t due_ns = quiet_ns + (polls ? look_interval_ns() : 0);
        uint64_t age_ns = worker.looked.ns - worker.oldest_ns;

        if (is_holding && due_ns >= max_hold_ns())
            expire(&worker, true);
        else if (is_holding && age_ns >= max_age_ns())
            expire(&worker, false);
        else if (polls)
            poll_for_batches(&worker);
        else if (is_holding)
            doze(&worker, MIN(max_hold_ns() - MIN(due_ns, max_hold_ns()), max_age_ns() - age_ns));
        else if (quiet_ns < LINGER_NS)
            doze(&worker, max_hold_ns());
        else
            sleep_as(&worker, WORKER_ASLEEP, WAKEUP_NO_LIMIT);
    }
    return NULL;
}

bool worker_start(struct queue *queue)
{
    return thread_start(run, queue, "cgshim");
}
