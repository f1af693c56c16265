#include "shim/hooks/launch_path.h"

#include <stdlib.h>
#include <sys/param.h>

#include "shim/diagnose/audit.h"
#include "shim/realign/realign.h"
#include "shim/report/knobs.h"
#include "shim/report/step_timer.h"
#include "shim/state/args.h"
#include "shim/state/bypass.h"
#include "shim/state/kernels.h"
#include "shim/state/loaded.h"
#include "shim/state/observer.h"
#include "shim/submit/dispatch.h"
#include "shim/submit/flush.h"
#include "util/inlining.h"

static void show_to_tracker(const struct launch_args *args, const struct shift_plan *plan)
{
    uint64_t copied[MAX_SHIFTS];

    for (uint32_t i = 0; i < plan->count; i++)
        copied[i] = plan->shifts[i].base;
    observer->launched(args->kernel, args->bytes, args->size, copied, plan->count);
}

static const struct kernel *find_kernel(const struct launch *launch)
{
    /* Asking about a kernel may load it, as its first launch would: after a flush. */
    if (loaded_note(launch->handle, NULL))
        flush_for_launch(launch->cause, launch->stream);
    return kernels_find(launch->handle);
}

/* Arguments can be too large for the stack of a thread that we know nothing about. One buffer is
 * kept, since a large malloc has glibc merge the program's small free chunks. */
static _Atomic(unsigned char *) spare_buffer;

/* The kernel is NULL if they cannot be read. */
static struct launch_args copy_args(const struct launch *launch)
{
    const struct kernel *kernel = find_kernel(launch);
    unsigned char *bytes = atomic_exchange(&spare_buffer, NULL);

    if (!bytes)
        bytes = malloc(KERNEL_MAX_ARGS_SIZE);

    int size =
        kernel && bytes ? args_pack_either(kernel, launch->params, launch->extra, bytes) : -1;

    return (struct launch_args){size < 0 ? NULL : kernel, bytes, (uint32_t)MAX(size, 0)};
}

SLOW_PATH static CUresult inspect_and_dispatch(const struct launch *launch)
{
    struct launch_args args = copy_args(launch);
    struct shift_plan plan = {0};

    if (args.kernel && knobs.realign == REALIGN_COPY)
        realign_plan(&plan, launch, &args);
    if (observer)
        show_to_tracker(&args, &plan);
    if (args.kernel)
        audit_note_launch(launch->stream, args.kernel, args.bytes, args.size);

    CUresult result = plan.count ? realign_launch(&plan, launch, &args) : dispatch_launch(launch);

    free(atomic_exchange(&spare_buffer, args.bytes));
    return result;
}

SLOW_PATH static CUresult enter_with_diagnosis(const struct launch *launch)
{
    uint64_t begun_ns = step_timer_begin_launch(launch->handle);
    bool is_inspected = observer || knobs.realign == REALIGN_COPY || audit_wants_launches();
    CUresult result = is_inspected ? inspect_and_dispatch(launch) : dispatch_launch(launch);

    step_timer_end_launch(begun_ns);
    if (step_timer_wants_identity(launch->handle) && result == CUDA_SUCCESS)
        step_timer_identify(launch->handle, kernels_find(launch->handle));
    return result;
}

CUresult launch_path_enter(const struct launch *launch)
{
    if (UNLIKELY(observer || step_timer_is_on() || knobs.realign == REALIGN_COPY ||
                 bypass_is_capturing()))
        return enter_with_diagnosis(launch);
    return dispatch_launch(launch);
}
