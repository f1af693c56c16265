#include "shim/realign/realign.h"

#include <stdlib.h>

#include "shim/locks.h"
#include "shim/realign/staging.h"
#include "shim/report/log.h"
#include "shim/state/args.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/registry.h"
#include "shim/submit/builder.h"
#include "shim/submit/dispatch.h"
#include "shim/submit/flush.h"
#include "shim/submit/transfers.h"
#include "tracker/memory/blocks.h"
#include "util/names.h"

/* What the driver aligns an allocation to, and the most that CGSHIM_ALIGN can be. */
enum {
    COPY_ALIGN = 256
};

struct alignments {
    const struct kernel *kernel;
    const char *logged; /* the last obstacle that was explained */
    UT_hash_handle hh;
    uint8_t args[];
};

static const char *const obstacles[] = {
    [OBSTACLE_NOT_PLAIN] = "it is not in plain device memory of this context",
    [OBSTACLE_TOO_LARGE] = "its block or allocation is larger than CGSHIM_REALIGN_MAX_MB",
    [OBSTACLE_INNER_POINTER] = "a word inside another argument points into the same allocation",
    [OBSTACLE_OTHER_ALIGNMENT] = "another argument in the same allocation needs a different shift",
    [OBSTACLE_TOO_MANY] = "the launch has too many misaligned allocations",
};

static struct mutex lock = MUTEX(LOCK_REALIGN);
static struct alignments *histories;

static struct alignments *find_alignments(const struct kernel *kernel)
{
    struct alignments *history;

    HASH_FIND_PTR(histories, &kernel, history);
    if (history || !(history = calloc(1, sizeof *history + kernel->param_count)))
        return history;
    history->kernel = kernel;
    HASH_ADD_PTR(histories, kernel, history);
    if (TABLE_ADDED(history))
        return history;
    free(history);
    return NULL;
}

static void explain(struct alignments *history, uint32_t arg, const char *obstacle)
{
    char name[READABLE_NAME_SIZE];

    if (history->logged != obstacle)
        log_warn("argument %u of %s lost its alignment, but is rebound and not copied: %s", arg,
                 names_readable(history->kernel->name, name), obstacle);
    history->logged = obstacle;
}

static void drop_if_obstructed(struct shift_plan *plan, const struct launch *launch,
                               struct alignments *history)
{
    if (plan->obstacle != OBSTACLE_NONE)
        explain(history, plan->obstructed_arg, obstacles[plan->obstacle]);
    if (plan->count > 0 && (bypass_is_capturing() || launch->stream == CU_STREAM_PER_THREAD)) {
        explain(history, plan->shifts[0].arg,
                "it came during a capture, or on a per-thread stream");
        plan->count = 0;
    }
}

/* A block where a pool reports one, and otherwise the whole allocation. A block is as good as plain
 * memory in any pool on the device, even one that is mapped piece by piece. */
static bool find_copyable(uint64_t address, struct allocation *found)
{
    const struct allocations *table = registry_lock();
    const struct allocation *parent = allocations_find_live(table, address);
    const struct allocation *innermost = parent ? blocks_find_innermost(table, address) : NULL;
    bool is_pooled = false;

    if (innermost) {
        *found = *parent;
        found->base = innermost->base;
        found->size = innermost->size;
        is_pooled = innermost != parent &&
                    (parent->kind == ALLOCATION_MAPPED || parent->kind == ALLOCATION_POOL);
    }
    registry_unlock();
    if (is_pooled) {
        found->kind = ALLOCATION_DEVICE;
        found->context = driver_current_context();
    }
    return innermost != NULL;
}

void realign_plan(struct shift_plan *plan, const struct launch *launch,
                  const struct launch_args *args)
{
    const struct shift_rules rules = {knobs.align, (uint64_t)knobs.realign_max_mb << 20,
                                      driver_current_context(), find_copyable};

    mutex_lock(&lock);

    struct alignments *history = find_alignments(args->kernel);

    *plan = (struct shift_plan){0};
    if (history && args->kernel->param_count <= ARGS_MAX_PARAMS) {
        shifts_plan(plan, args, history->args, &rules);
        drop_if_obstructed(plan, launch, history);
    }
    mutex_unlock(&lock);
}

static CUresult copy(const struct launch *launch, CUdeviceptr to, CUdeviceptr from, uint64_t bytes)
{
    const struct transfer transfer = {.to = to, .from = from, .bytes = bytes};

    if (transfers_try_hold(OP_COPY, &transfer, launch->stream))
        return CUDA_SUCCESS;
    flush(launch->cause, launch->stream);
    builder_keep_off();

    CUresult result = driver.cuMemcpyDtoDAsync(to, from, bytes, launch->stream);

    /* Once the kernel has run, its results are only in the copy. */
    if (result != CUDA_SUCCESS)
        result = driver.cuMemcpyDtoDAsync(to, from, bytes, launch->stream);
    builder_allow();
    return result;
}

/* Lays the copies out from `base`, and returns where they end. */
static CUdeviceptr place(const struct shift_plan *plan, CUdeviceptr base, CUdeviceptr *copies)
{
    for (uint32_t i = 0; i < plan->count; i++) {
        copies[i] = base + plan->shifts[i].offset;
        base = (copies[i] + plan->shifts[i].size + COPY_ALIGN) / COPY_ALIGN * COPY_ALIGN;
    }
    return base;
}

static CUresult launch_on_copies(const struct shift_plan *plan, const CUdeviceptr *copies,
                                 const struct launch *launch, const struct launch_args *args)
{
    struct launch shifted = *launch;
    struct driver_args rewritten;

    for (uint32_t i = 0; i < plan->count; i++) {
        if (copy(launch, copies[i], plan->shifts[i].base, plan->shifts[i].size) != CUDA_SUCCESS)
            return dispatch_launch(launch);
        shifts_apply(&plan->shifts[i], copies[i], args);
    }
    if (launch->extra)
        args_as_extra(&rewritten, args->bytes, args->size);
    else
        args_as_params(&rewritten, args->bytes, args->kernel);
    shifted.params = rewritten.params;
    shifted.extra = rewritten.extra;

    CUresult result = dispatch_launch(&shifted);

    counters_add(COUNTER_REALIGNED, result == CUDA_SUCCESS);
    for (uint32_t i = 0; i < plan->count && result == CUDA_SUCCESS; i++)
        result = copy(launch, plan->shifts[i].base, copies[i], plan->shifts[i].size);
    return result;
}

CUresult realign_launch(const struct shift_plan *plan, const struct launch *launch,
                        const struct launch_args *args)
{
    CUdeviceptr copies[MAX_SHIFTS];
    CUdeviceptr base;
    struct staging *staging = staging_acquire(launch->stream, place(plan, 0, copies), &base);
    CUresult result;

    if (staging) {
        place(plan, base, copies);
        result = launch_on_copies(plan, copies, launch, args);
        staging_release(staging);
    } else {
        log_warn("no memory for an aligned copy, so a launch is rebound");
        result = dispatch_launch(launch);
    }
    return result;
}
