#include "shim/submit/per_thread.h"

#include <sys/param.h>

#include "shim/state/capture_mode.h"
#include "shim/state/faults.h"
#include "shim/submit/builder.h"
#include "shim/submit/pool.h"

enum {
    /* A run costs five calls and two waits between streams, and these launches save far more. */
    SHORTEST_RUN = 32
};

/* It is never destroyed, since a thread's exit is no time to call the driver. The next thread takes
 * it over. */
struct stand_in {
    _Atomic(CUcontext) context; /* NULL if it has no stream */
    CUstream stream;
    CUevent event;
    atomic_bool is_taken;
    bool is_open; /* it has work that the real stream does not follow yet */
};

static struct stand_in stand_ins[MAX_QUEUES];
static atomic_bool is_disabled;
static pthread_key_t exit_key;

static _Thread_local struct {
    struct stand_in *own;
    uint32_t run, last_run;
} thread;

static void give_back(void *stand_in)
{
    thread.own = NULL;
    ((struct stand_in *)stand_in)->is_taken = false;
}

static void create_exit_key(void)
{
    if (pthread_key_create(&exit_key, give_back) != 0)
        per_thread_disable();
}

static bool is_idle(CUstream stream)
{
    struct capture_mode mode;

    if (!capture_mode_relax(&mode))
        return false;

    CUresult answer = driver.cuStreamQuery(stream);

    capture_mode_restore(&mode);
    return answer == CUDA_SUCCESS;
}

static bool create(struct stand_in *stand_in, CUcontext context)
{
    if (driver.cuEventCreate(&stand_in->event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    if (driver.cuStreamCreate(&stand_in->stream, CU_STREAM_DEFAULT) != CUDA_SUCCESS) {
        driver.cuEventDestroy(stand_in->event);
        return false;
    }
    streams_learn(stand_in->stream);
    stand_in->context = context;
    return true;
}

/* What a thread that has exited left on it may be waiting for this thread. */
static bool prepare(struct stand_in *stand_in, CUcontext context)
{
    bool is_ready = stand_in->context
                        ? stand_in->context == context && !pool_holds_work(stand_in->stream) &&
                              is_idle(stand_in->stream)
                        : create(stand_in, context);

    stand_in->is_open = false;
    return is_ready;
}

static struct stand_in *take(CUcontext context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, create_exit_key);
    for (struct stand_in *each = stand_ins; each < stand_ins + MAX_QUEUES && !is_disabled; each++) {
        if (atomic_exchange(&each->is_taken, true))
            continue;
        if (prepare(each, context) && pthread_setspecific(exit_key, each) == 0)
            return each;
        each->is_taken = false;
    }
    return NULL;
}

static CUresult order(const struct stand_in *stand_in, CUstream first, CUstream second)
{
    builder_keep_off();

    CUresult result = driver.cuEventRecord(stand_in->event, first);

    if (result == CUDA_SUCCESS)
        result = driver.cuStreamWaitEvent(second, stand_in->event, CU_EVENT_WAIT_DEFAULT);
    builder_allow();
    return result;
}

/* A thread has a stand-in only in the first context where it needs one. */
static bool begin_run(CUcontext context)
{
    if (!thread.own)
        thread.own = take(context);
    else if (!thread.own->context)
        prepare(thread.own, context);

    struct stand_in *own = thread.own;

    if (!own || own->context != context)
        return false;
    own->is_open = order(own, CU_STREAM_PER_THREAD, own->stream) == CUDA_SUCCESS;
    return own->is_open;
}

static bool is_open_in(CUcontext context)
{
    return thread.own && context && thread.own->context == context && thread.own->is_open;
}

CUstream per_thread_open_stand_in(void)
{
    return is_open_in(driver_current_context()) ? thread.own->stream : CU_STREAM_PER_THREAD;
}

CUstream per_thread_begin_launch(CUcontext context)
{
    thread.run += thread.run < UINT32_MAX;
    if (bypass_reason() != REASON_NONE || is_disabled || !context)
        return CU_STREAM_PER_THREAD;
    if (is_open_in(context))
        return thread.own->stream;
    if (MAX(thread.run, thread.last_run) < SHORTEST_RUN)
        return CU_STREAM_PER_THREAD;
    if (begin_run(context))
        return thread.own->stream;
    thread.run = thread.last_run = 0;
    return CU_STREAM_PER_THREAD;
}

void per_thread_end_run(void)
{
    struct stand_in *own = thread.own;

    if (thread.run > 0)
        thread.last_run = thread.run;
    thread.run = 0;
    if (!own || driver_is_abandoned || !is_open_in(driver_current_context()))
        return;
    own->is_open = false;
    /* A needless wait would make the stream look busy after a sync that covered it. */
    if (is_idle(own->stream) || order(own, own->stream, CU_STREAM_PER_THREAD) == CUDA_SUCCESS)
        return;

    CUresult result = order(own, own->stream, CU_STREAM_PER_THREAD);

    if (result != CUDA_SUCCESS)
        faults_note_refusal(result, "the order of a per-thread stream");
}

void per_thread_disable(void)
{
    is_disabled = true;
}

void per_thread_forget(CUcontext context)
{
    for (struct stand_in *each = stand_ins; each < stand_ins + MAX_QUEUES; each++)
        atomic_compare_exchange_strong(&each->context, &(CUcontext){context}, NULL);
}
