#include "shim/hooks/calls.h"

#include "shim/diagnose/audit.h"
#include "shim/diagnose/audit_binding.h"
#include "shim/guard/sharing.h"
#include "shim/report/step_timer.h"
#include "shim/state/bypass.h"
#include "shim/state/faults.h"
#include "shim/state/loaded.h"
#include "shim/state/registry.h"
#include "shim/submit/builder.h"
#include "shim/submit/events.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"
#include "shim/submit/ordered_memory.h"

void calls_begin_on_stream(struct api *api, CUstream stream)
{
    flush(&api->cause, stream);
    builder_drain_before_call(stream);
    builder_keep_off();
}

CUresult calls_end_on_stream(CUresult result)
{
    builder_allow();
    return faults_check(result);
}

void calls_begin_wait(struct api *api, CUstream stream)
{
    step_timer_begin_wait(api->cause.name);
    flush_for_wait(&api->cause, stream);
    registry_use_idle_time();
}

CUresult calls_end_wait(CUresult result)
{
    step_timer_end_wait(result == CUDA_SUCCESS);
    if (result == CUDA_SUCCESS)
        builder_run_after_wait();
    return faults_check_wait(result);
}

SLOW_PATH void calls_begin_load(struct api *api, const void *owner, const char *name)
{
    if (loaded_note(owner, name))
        calls_begin_alloc(api, NULL);
}

void calls_begin_alloc(struct api *api, CUstream stream)
{
    flush(&api->cause, stream ? stream : NO_STREAM);
    if (!stream)
        flush_by_workers();
}

bool calls_should_retry(CUresult result)
{
    bool is_out_of_memory = faults_check(result) == CUDA_ERROR_OUT_OF_MEMORY;

    return ordered_memory_make_room(is_out_of_memory) || (is_out_of_memory && invalidate_graphs());
}

void calls_begin_reset(struct api *api)
{
    flush_and_pause(&api->cause, NULL, NULL);
    invalidate_everything("a context's settings changed");
    recording_note_change(NULL);
    flush_resume();
}

static CUresult missing(void)
{
    return API_MISSING;
}

static void prepare_jump(struct api *api, void *first_argument)
{
    /* It may use any stream, event or pool. */
    if (api->per_thread)
        streams_note_per_thread();
    events_flush_all(&api->cause);
    ordered_memory_forget_all();
    if (api->class == API_RESET) {
        calls_begin_reset(api);
        return;
    }
    if (api->class == API_NOGRAPH)
        builder_disable("the program uses texture or surface references");
    if (api->class == API_SHARES)
        sharing_extend_to_all(api->cause.name);
    if (api->class == API_UNSAFE)
        bypass_for_good("the program calls a newer form of a function that cgshim must understand");
    /* The audit must not judge by what may be out of date. A call that changes an executable graph
     * names it first, and any other value matches none. */
    if (api->class == API_GRAPH) {
        audit_forget_given();
        audit_forget(first_argument);
    }
    flush_with_frees(&api->cause, ALL_STREAMS);
}

void *route_call(unsigned index, void *first_argument)
{
    struct api *api = &api_table[index];
    api_function real = api_real(api);

    if (!real)
        return (void *)missing;
    if (api_intercepts(api))
        prepare_jump(api, first_argument);
    return (void *)real;
}
