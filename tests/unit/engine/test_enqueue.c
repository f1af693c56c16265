/* The queue here has no thread, like one whose worker never wakes. So only its callers send. */
#include <criterion/criterion.h>
#include <pthread.h>

#include "shim/state/driver.h"
#include "shim/submit/enqueue.h"
#include "shim/submit/pool.h"

enum {
    LARGE_UPLOAD = 16 << 10,
    GIVE_UP_AFTER = 100000
};

static struct knobs settings = {.mode = MODE_GRAPH, .min_nodes = 1, .max_nodes = 128};
static struct queue queue = {.lock.rank = LOCK_QUEUE, .submit_lock.rank = LOCK_SUBMIT};
static const struct stream_key stream = {(CUcontext)&settings, (CUstream)&queue};
static CUdeviceptr held, sent;

static CUresult get_context(CUcontext *context)
{
    *context = stream.context;
    return CUDA_SUCCESS;
}

/* Each upload's destination is its number. */
static CUresult upload(CUdeviceptr to, const void *from, size_t bytes, CUstream on)
{
    (void)from;
    (void)bytes;
    cr_assert(to == ++sent && on == stream.stream);
    return CUDA_SUCCESS;
}

static void start(void)
{
    driver = (struct driver){.cuCtxGetCurrent = get_context, .cuMemcpyHtoDAsync = upload};
    queue.context = stream.context;
    queue.streams[0] = stream.stream;
    queue.slots = 1;
    policy_init(&queue.policy, &settings, true, clock_ns);
}

TestSuite(enqueue, .init = start);

static void hold_upload(uint32_t bytes)
{
    static const char source[LARGE_UPLOAD];
    struct transfer transfer = {.to = ++held, .from = (uintptr_t)source, .bytes = bytes};

    pool_own_fence.queue = &queue;
    cr_assert_eq(enqueue_transfer(OP_UPLOAD, &transfer, stream, false), REASON_NONE);
}

static void *hold_small_upload(void *unused)
{
    hold_upload(1);
    return unused;
}

static bool would_poll(void)
{
    return policy_sender(&queue.policy) == SENDER_POLLING_WORKER;
}

static void hold_until_some_are_sent(uint32_t bytes)
{
    while (sent == 0) {
        cr_assert(!would_poll() && held < GIVE_UP_AFTER);
        hold_upload(bytes);
    }
}

Test(enqueue, only_a_second_thread_counts_as_taking_turns)
{
    pthread_t other;

    queue.policy.plan.is_prompt = true;
    hold_upload(1);
    cr_assert(would_poll(), "the first use counted as a change of thread");

    cr_assert_eq(pthread_create(&other, NULL, hold_small_upload, NULL), 0);
    pthread_join(other, NULL);
    cr_assert_not(would_poll());
}

Test(enqueue, a_caller_with_too_many_operations_unsent_has_outrun_the_worker)
{
    hold_until_some_are_sent(1);
    cr_assert_lt(ring_head(&queue.ring), RING_SIZE / 2, "the ring filled first");
    cr_assert(would_poll());
}

Test(enqueue, a_caller_that_fills_the_ring_has_outrun_the_worker)
{
    hold_until_some_are_sent(LARGE_UPLOAD);
    cr_assert_gt(held * LARGE_UPLOAD, RING_SIZE / 2, "the limit on operations came first");
    cr_assert(would_poll());
}
