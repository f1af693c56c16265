#include "shim/hooks/launch_path.h"

#include <stdlib.h>

#include "shim/diagnose/audit.h"
#include "shim/realign/realign.h"
#include "shim/report/knobs.h"
#include "shim/report/step_timer.h"
#include "shim/state/args.h"
#include "shim/state/kernels.h"
#include "shim/state/loaded.h"
#include "shim/state/observer.h"
#include "shim/submit/dispatch.h"
#include "shim/submit/flush.h"

static void show_to_tracker(const struct launch_args *args, const struct shift_plan *plan)
{
    uint64_t copied[MAX_SHIFTS];

    for (uint32_t i = 0; i < plan->count; i++)
        copied[i] = plan->shifts[i].base;
    observer->launched(args->kernel, args->bytes, args->size, copied, plan->count);
}

SLOW_PATH static CUresult inspect_and_dispatch(const struct launch *launch)
{
    /* Asking about a kernel may load it, as its first launch would: after a flush. */
    if (loaded_note(launch->handle, NULL))
        flush_for_launch(launch->cause, launch->stream);

    /* Too large for the stack of a thread that we know nothing about. */
    struct launch_args args = {kernels_find(launch->handle), malloc(KERNEL_MAX_ARGS_SIZE), 0};
    struct shift_plan plan = {0};
    int size = args.kernel && args.bytes
                   ? args_pack_either(args.kernel, launch->params, launch->extra, args.bytes)
                   : -1;

    if (size < 0)
        args.kernel = NULL;
    else
        args.size = (uint32_t)size;
    if (args.kernel && knobs.realign == REALIGN_COPY)
        realign_plan(&plan, launch, &args);
    if (observer)
        show_to_tracker(&args, &plan);
    if (args.kernel)
        audit_note_launch(launch->stream, args.kernel, args.bytes, args.size);

    CUresult result = plan.count ? realign_launch(&plan, launch, &args) : dispatch_launch(launch);

    free(args.bytes);
    return result;
}

CUresult launch_path_enter(const struct launch *launch)
{
    uint64_t begun_ns = step_timer_begin_launch(launch->handle);
    bool is_inspected = observer || knobs.realign == REALIGN_COPY || audit_wants_launches();
    CUresult result = is_inspected ? inspect_and_dispatch(launch) : dispatch_launch(launch);

    step_timer_end_launch(begun_ns);
    if (step_timer_wants_identity(launch->handle) && result == CUDA_SUCCESS)
        step_timer_identify(launch->handle, kernels_find(launch->handle));
    return result;
}
