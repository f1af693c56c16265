#include "shim/submit/throttle.h"

#include <sys/param.h>

#include "shim/report/step_timer.h"
#include "shim/state/capture_mode.h"
#include "shim/state/context.h"
#include "shim/state/driver.h"
#include "util/inlining.h"
#include "util/spin.h"

enum {
    DRIVER_QUEUE_DEPTH = 1024,
    NODES_PER_MARK = 128,
    /* CUDA_SCALE_LAUNCH_QUEUES deepens the driver's queue, and a program may rely on that to get
     * past a kernel that waits for it. */
    PATIENCE_NS = NS_PER_S,
    /* Far less than the GPU needs for the work that it still has. */
    LOOK_INTERVAL_NS = 50 * NS_PER_US,
};

/* Longer than an exit takes, unless a handler waits for the very thread that sleeps. */
#define EXIT_NS (UINT64_C(3) * NS_PER_S)

_Static_assert(DRIVER_QUEUE_DEPTH / NODES_PER_MARK + 2 <= THROTTLE_MARKS, "marks would be lost");

SLOW_PATH static void change_stream(struct throttle *throttle, struct stream_key stream)
{
    if (throttle->stream.context != stream.context) {
        for (unsigned i = 0; i < THROTTLE_MARKS && throttle->marks[i].event; i++)
            driver.cuEventDestroy(throttle->marks[i].event);
        *throttle = (struct throttle){0};
    }
    throttle->stream = stream;
}

/* A program that waits often enough needs no marks until it goes further than it did last time. */
static void restart(struct throttle *throttle, uint64_t waits)
{
    throttle->next_mark =
        MAX(throttle->nodes < DRIVER_QUEUE_DEPTH ? throttle->nodes + 1 : 0, NODES_PER_MARK);
    throttle->waits = waits;
    throttle->nodes = 0;
    throttle->oldest = throttle->newest = 0;
}

SLOW_PATH static bool await(CUevent event)
{
    uint64_t began = clock_ns();
    uint64_t waited = 0;
    struct capture_mode mode;
    CUresult answer = CUDA_ERROR_NOT_READY;

    if (bypass_reason() != REASON_NONE || !capture_mode_relax(&mode))
        return false;
    /* Whoever begins a bypass may be waiting for this work. */
    while (!driver_is_abandoned && (answer = driver.cuEventQuery(event)) == CUDA_ERROR_NOT_READY &&
           bypass_reason() == REASON_NONE && waited < PATIENCE_NS) {
        spin_sleep(LOOK_INTERVAL_NS);
        waited = clock_ns() - began;
    }
    step_timer_note_throttled(waited);
    /* The driver would have kept the program's thread blocked. Freed now, it would run into
     * libraries that exit is destroying. */
    if (driver_is_abandoned) {
        spin_sleep(EXIT_NS);
        return false;
    }
    capture_mode_restore(&mode);
    return answer == CUDA_SUCCESS;
}

void throttle_wait(struct throttle *throttle, struct stream_key stream, uint64_t waits,
                   uint32_t nodes)
{
    bool is_other_stream = !stream_keys_match(throttle->stream, stream);

    if (UNLIKELY(is_other_stream))
        change_stream(throttle, stream);
    if (is_other_stream || throttle->waits != waits)
        restart(throttle, waits);
    while (throttle->oldest != throttle->newest) {
        const struct throttle_mark *mark = &throttle->marks[throttle->oldest % THROTTLE_MARKS];

        if (throttle->nodes + nodes - mark->nodes <= DRIVER_QUEUE_DEPTH)
            return;
        throttle->oldest = await(mark->event) ? throttle->oldest + 1 : throttle->newest;
    }
}

void throttle_note_sent(struct throttle *throttle, uint32_t nodes)
{
    CUevent *event = &throttle->marks[throttle->newest % THROTTLE_MARKS].event;
    CUevent made;

    throttle->nodes += nodes;
    if (throttle->nodes < throttle->next_mark || bypass_reason() != REASON_NONE ||
        context_bind(throttle->stream.context) != CUDA_SUCCESS)
        return;
    throttle->next_mark = throttle->nodes + NODES_PER_MARK;
    if (!*event && driver.cuEventCreate(&made, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS)
        *event = made;
    if (*event && driver.cuEventRecord(*event, throttle->stream.stream) == CUDA_SUCCESS)
        throttle->marks[throttle->newest++ % THROTTLE_MARKS].nodes = throttle->nodes;
}

void throttle_forget(struct throttle *throttle, CUcontext context)
{
    if (throttle->stream.context == context)
        *throttle = (struct throttle){0};
}
