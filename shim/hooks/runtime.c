#include "shim/hooks/runtime.h"

#include <limits.h>
#include <string.h>

#include "shim/hooks/api.h"
#include "shim/hooks/forward.h"
#include "shim/hooks/launch_path.h"
#include "shim/hooks/libraries/budget.h"
#include "shim/hooks/libraries/slots.h"
#include "shim/interpose/loader.h"
#include "shim/locks.h"
#include "shim/report/log.h"
#include "shim/state/driver.h"
#include "shim/state/query_cache.h"
#include "util/inlining.h"
#include "util/objects.h"
#include "util/spin.h"

/* Slots are bound lazily, and libraries come late, so we look again at each doubling. */
enum {
    FIRST_REDIRECT = 128
};

struct dim3 {
    unsigned x, y, z;
};

/* The runtime's errors are ints, and 0 is success. */
typedef int launch_function(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                            size_t shared_bytes, CUstream stream);
typedef int get_device_function(int *device);

enum {
    LAUNCH_BY_ADDRESS,
    LAUNCH_BY_HANDLE,
    GET_DEVICE,
    REDIRECT_COUNT
};

READ_MOSTLY static _Atomic(void *) originals[REDIRECT_COUNT];

/* A call that we have passed on to the runtime, while it is under way. */
struct passed_on {
    const struct launch *expected;
    bool is_repeat;
    unsigned launches;
    CUfunction handle; /* if the runtime asked the driver for just what was expected */
};

static _Thread_local struct passed_on *passed_on;

/* This is set before any slot leads to us. But the program loads its slot with no barrier, so on a
 * weakly ordered processor it can arrive here before the store is visible. */
static void *original_of(int redirect)
{
    void *original;

    while (UNLIKELY(!(original = originals[redirect])))
        spin_relax();
    return original;
}

/* As the program's own call to cuLaunchKernel would. */
static CUresult submit_plain(struct launch *launch)
{
    launch->forward = forward_plain;
    launch->real = (api_function)driver.cuLaunchKernel;
    launch->cause = &api_table[API_INDEX_cuLaunchKernel].cause;
    return launch_path_enter(launch);
}

static int launch_through(int redirect, const void *kernel, struct dim3 grid, struct dim3 block,
                          void **args, size_t shared_bytes, CUstream stream)
{
    launch_function *original = (launch_function *)original_of(redirect);

    if (UNLIKELY(process_role() != ROLE_ACTIVE || shared_bytes > UINT32_MAX || recording_thread))
        return original(kernel, grid, block, args, shared_bytes, stream);

    CUcontext context = driver_current_context();
    struct question question = {
        .asked = &originals[redirect], .context = context, .subject = kernel};
    struct launch launch = {
        .stream = stream ? stream : CU_STREAM_LEGACY,
        .context = context,
        .grid = {grid.x, grid.y, grid.z},
        .block = {block.x, block.y, block.z},
        .shared_bytes = (uint32_t)shared_bytes,
        .params = args,
    };
    uint64_t handle;
    struct passed_on call = {.expected = &launch,
                             .is_repeat = query_cache_recall(&question, &handle)};

    if (LIKELY(call.is_repeat)) {
        launch.handle = (CUfunction)handle;
        if (LIKELY(submit_plain(&launch) == CUDA_SUCCESS))
            return 0;
    }
    passed_on = &call;

    int result = original(kernel, grid, block, args, shared_bytes, stream);

    passed_on = NULL;
    if (result == 0 && call.launches == 1 && call.handle && context)
        query_cache_keep(&question, (uintptr_t)call.handle);
    return result;
}

FAST_PATH static int launch_by_address(const void *kernel, struct dim3 grid, struct dim3 block,
                                       void **args, size_t shared_bytes, CUstream stream)
{
    return launch_through(LAUNCH_BY_ADDRESS, kernel, grid, block, args, shared_bytes, stream);
}

FAST_PATH static int launch_by_handle(const void *kernel, struct dim3 grid, struct dim3 block,
                                      void **args, size_t shared_bytes, CUstream stream)
{
    return launch_through(LAUNCH_BY_HANDLE, kernel, grid, block, args, shared_bytes, stream);
}

READ_MOSTLY static atomic_bool is_only_device;

/* With a context current, the runtime's device is that context's. */
SLOW_PATH static int look_up_device(int *device)
{
    get_device_function *original = (get_device_function *)original_of(GET_DEVICE);

    if (process_current_role != ROLE_ACTIVE || !device)
        return original(device);

    struct question question = {.asked = &originals[GET_DEVICE],
                                .context = driver_current_context()};
    uint64_t answer;

    if (query_cache_recall(&question, &answer)) {
        *device = (int)answer;
        return 0;
    }

    int result = original(device);

    if (result == 0 && question.context) {
        int count = 0;

        query_cache_keep(&question, (uint64_t)*device);
        is_only_device = driver.cuDeviceGetCount(&count) == CUDA_SUCCESS && count == 1;
    }
    return result;
}

/* PyTorch asks a dozen times a launch. */
FAST_PATH static int get_device(int *device)
{
    if (UNLIKELY(process_current_role != ROLE_ACTIVE || !device || !is_only_device ||
                 !query_cache_is_usable()))
        return look_up_device(device);
    *device = 0;
    return 0;
}

static const struct {
    const char *name;
    api_function ours;
} redirects[REDIRECT_COUNT] = {
    [LAUNCH_BY_ADDRESS] = {"cudaLaunchKernel", (api_function)launch_by_address},
    [LAUNCH_BY_HANDLE] = {"__cudaLaunchKernel", (api_function)launch_by_handle},
    [GET_DEVICE] = {"cudaGetDevice", (api_function)get_device},
};

/* The slot is only compared, so its load is relaxed. The store releases `originals`. */
static bool redirect_slot(const struct import *import, void *object)
{
    for (int i = 0; i < REDIRECT_COUNT; i++) {
        if (originals[i] && __atomic_load_n(import->slot, __ATOMIC_RELAXED) == originals[i] &&
            object_can_write(object, import->slot)) {
            object_write_slot(object, import->slot, (void *)redirects[i].ours);
            log_debug("took over %s from %s", import->name,
                      ((struct dl_phdr_info *)object)->dlpi_name);
        }
    }
    return false;
}

static int redirect_object(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (object_needs(object, "libcudart"))
        object_visit_calls(object, redirect_slot, object);
    return 0;
}

SLOW_PATH static void redirect_all(void)
{
    static struct spinlock lock = SPINLOCK(LOCK_REDIRECT);
    static void *runtime; /* never closed, since we keep pointers into it */
    static char path[PATH_MAX];

    if (!spinlock_try(&lock))
        return;
    if (!runtime && objects_find("libcudart", path) && (runtime = loader_open_loaded(path)))
        for (int i = 0; i < REDIRECT_COUNT; i++)
            originals[i] = loader_find(runtime, redirects[i].name);
    if (runtime)
        objects_iterate(redirect_object, NULL);
    spinlock_unlock(&lock);
}

static bool is_as_expected(const struct launch *launch, const struct launch *expected)
{
    return !launch->is_unsupported && !launch->attributes.present && !launch->extra &&
           launch->params == expected->params && launch->stream == expected->stream &&
           launch->shared_bytes == expected->shared_bytes &&
           memcmp(launch->grid, expected->grid, sizeof launch->grid) == 0 &&
           memcmp(launch->block, expected->block, sizeof launch->block) == 0;
}

SLOW_PATH static bool note_passed_on(const struct launch *launch)
{
    passed_on->launches++;
    passed_on->handle = is_as_expected(launch, passed_on->expected) ? launch->handle : NULL;
    return passed_on->is_repeat;
}

SLOW_PATH static void look_for_slots(uint64_t launches)
{
    if (!query_cache_is_usable())
        return;
    if ((launches & (launches - 1)) == 0)
        redirect_all();
    if (budget_exists())
        slots_are_ours();
}

bool runtime_claims(const struct launch *launch)
{
    static _Thread_local uint64_t unredirected_launches;

    if (passed_on)
        return note_passed_on(launch);
    if (++unredirected_launches % FIRST_REDIRECT == 0)
        look_for_slots(unredirected_launches);
    return false;
}
