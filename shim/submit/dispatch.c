#include "shim/submit/dispatch.h"

#include "shim/guard/guard.h"
#include "shim/guard/sharing.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/faults.h"
#include "shim/state/settings.h"
#include "shim/submit/builder.h"
#include "shim/submit/enqueue.h"
#include "shim/submit/events.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"
#include "shim/submit/ordered_memory.h"
#include "shim/submit/per_thread.h"
#include "shim/submit/pool.h"
#include "shim/submit/replay.h"
#include "util/inlining.h"

static bool reaches_shared_memory(const struct launch *launch, const struct kernel *kernel)
{
    for (uint32_t i = 0; kernel && launch->params && i < kernel->param_count; i++)
        if (sharing_is_reached_from(launch->params[i], kernel->params[i].size))
            return true;
    return false;
}

RARE_PATH static void learn(const struct launch *launch, CUcontext context, uint64_t epoch)
{
    struct config_key key;
    const void *buffer;
    struct code code = kernels_find_code(launch->handle);

    if (!settings_allow_learning(code))
        return;
    streams_learn(launch->stream);
    if (launch->is_unsupported || !enqueue_make_key(&key, launch, context, &buffer))
        return;
    configs_learn(&key, launch->shared_bytes, reaches_shared_memory(launch, code.kernel), epoch);
    /* Large code such as cuDNN's is slow to read. On a spare core that overlaps the first step. */
    if (bypass_reason() == REASON_NONE && knobs.mode != MODE_DIRECT &&
        pool_queue(0)->policy.has_worker)
        guard_read_ahead(launch->handle, code);
    if (configs_are_full()) {
        flush_and_pause(launch->cause, NULL, NULL);
        invalidate_everything("too many launch configurations");
        flush_resume();
    }
}

static CUresult forward_once(const struct launch *launch)
{
    builder_keep_off();

    CUresult result = launch->forward(launch);

    builder_allow();
    return result;
}

SLOW_PATH static CUresult forward(const struct launch *launch, CUcontext context,
                                  enum reason reason)
{
    uint64_t epoch = configs_epoch();

    /* It may have an attribute that records an event. */
    if (launch->is_unsupported && launch->config)
        events_flush_all(launch->cause);
    flush_for_launch(launch->cause, launch->stream);
    if (reason == REASON_FIRST_LAUNCH)
        flush_by_workers();
    builder_drain_before_call(launch->stream);
    /* The process began to exit while this thread waited, and the kernel may be gone. */
    if (driver_is_abandoned)
        return CUDA_ERROR_DEINITIALIZED;

    CUresult result = forward_once(launch);

    /* A first launch loads code and may grow the stack. */
    while (result == CUDA_ERROR_OUT_OF_MEMORY &&
           (ordered_memory_make_room(true) || invalidate_graphs()))
        result = forward_once(launch);
    counters_add_choice(SUBMIT_FORWARD, 1);
    replay_count_direct(1, reason);
    if (result != CUDA_SUCCESS)
        return faults_check(result);
    faults_note_launch(launch->handle);
    if (reason == REASON_FIRST_LAUNCH)
        learn(launch, context, epoch);
    return result;
}

static CUresult hold_or_forward(const struct launch *launch, CUcontext context)
{
    enum reason reason = enqueue_launch(launch, context);

    if (UNLIKELY(reason != REASON_NONE))
        return forward(launch, context, reason);
    faults_note_launch(launch->handle);
    return CUDA_SUCCESS;
}

SLOW_PATH static CUresult dispatch_per_thread(const struct launch *launch, CUcontext context)
{
    struct launch moved = *launch;
    CUlaunchConfig config;

    moved.stream = per_thread_begin_launch(context);
    if (launch->config) {
        config = *launch->config;
        config.hStream = moved.stream;
        moved.config = &config;
    }
    return hold_or_forward(&moved, context);
}

SHARED_FAST_PATH CUresult dispatch_launch(const struct launch *launch)
{
    CUcontext context = launch->context ? launch->context : driver_current_context();

    if (UNLIKELY(launch->stream == CU_STREAM_PER_THREAD))
        return dispatch_per_thread(launch, context);
    return hold_or_forward(launch, context);
}
