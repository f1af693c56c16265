#include "shim/hooks/libraries/recording.h"

#include <stdlib.h>
#include <string.h>

#include "shim/guard/pageable.h"
#include "shim/state/args.h"
#include "shim/state/driver.h"
#include "shim/state/kernels.h"
#include "util/hash.h"
#include "util/readable.h"

enum {
    /* A call that launches this much has little host time to save. */
    LARGEST_RECORDING = 128 << 10,
    KERNEL_SLOTS = 1024,
};

_Static_assert(LARGEST_RECORDING / sizeof(uint64_t) <= UINT16_MAX,
               "a site could not name each word");

/* It has no padding. A kernel's arguments follow it, and then zeros up to a multiple of 8. */
struct recorded_call {
    uint32_t index; /* in api_table */
    uint32_t args_size;
    CUstream stream;
    union {
        struct {
            CUfunction handle;
            const struct kernel *kernel;
            uint32_t grid[3], block[3];
            uint32_t shared_bytes;
            uint32_t has_one_buffer; /* for its arguments */
            struct attributes attributes;
        } launch;
        struct {
            CUdeviceptr to;
            uint64_t from; /* or a memset's value */
            uint64_t count;
        } transfer;
    };
    unsigned char args[];
};

_Thread_local struct recorder *recording_thread;

static _Atomic uint64_t changes_to_all;
static _Atomic uint64_t changes_by_kernel[KERNEL_SLOTS];

/* These only answer questions, or else advance the epoch when they change anything. */
static bool can_be_left_out(const struct api *api)
{
    static const char *const names[] = {
        "cuCtxGetLimit",       "cuDevicePrimaryCtxGetState", "cuFuncGetAttribute",
        "cuFuncSetAttribute",  "cuFuncSetCacheConfig",       "cuKernelGetAttribute",
        "cuKernelGetFunction", "cuKernelSetAttribute",       "cuKernelSetCacheConfig",
        "cuLibraryGetKernel",  "cuPointerGetAttribute",      "cuStreamIsCapturing",
    };

    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(api->cause.name, names[i]) == 0)
            return true;
    return api->class == API_LOAD;
}

SLOW_PATH void recording_note_call(const struct api *api)
{
    recording_thread->missing += !can_be_left_out(api);
}

void *recording_extend(struct recording *recording, size_t size)
{
    unsigned char *grown = recording->size + size <= LARGEST_RECORDING
                               ? realloc(recording->bytes, recording->size + size)
                               : NULL;

    if (!grown)
        return NULL;
    recording->bytes = grown;
    recording->size += size;
    return memset(grown + recording->size - size, 0, size);
}

static size_t size_with(uint32_t args_size)
{
    return sizeof(struct recorded_call) + (args_size + 7) / 8 * (size_t)8;
}

/* The stream is never NULL, so the variants for per-thread streams are not needed again. */
static struct recorded_call *add_call(unsigned index, CUstream stream, uint32_t args_size)
{
    struct recorded_call *call =
        driver_current_context() == recording_thread->context
            ? recording_extend(&recording_thread->recording, size_with(args_size))
            : NULL;

    if (call) {
        call->index = index;
        call->args_size = args_size;
        call->stream = stream;
    }
    return call;
}

SLOW_PATH void recording_add_launch(const struct launch *launch)
{
    const struct kernel *kernel = kernels_find(launch->handle);
    const void *buffer;

    if (launch->is_unsupported || !kernel || kernel->param_count > ARGS_MAX_PARAMS)
        return;

    uint32_t size = kernel->args_size;

    if (launch->extra && !args_read_extra(launch->extra, &buffer, &size))
        return;

    struct recorded_call *call =
        add_call(launch->config ? API_INDEX_cuLaunchKernelEx : API_INDEX_cuLaunchKernel,
                 launch->stream, size);

    if (!call || args_pack_either(kernel, launch->params, launch->extra, call->args) < 0)
        return;
    call->launch.handle = launch->handle;
    call->launch.kernel = kernel;
    call->launch.has_one_buffer = launch->extra != NULL;
    memcpy(call->launch.grid, launch->grid, sizeof launch->grid);
    memcpy(call->launch.block, launch->block, sizeof launch->block);
    call->launch.shared_bytes = launch->shared_bytes;
    call->launch.attributes = launch->attributes;
    recording_thread->missing--;
}

void recording_add_transfer(unsigned index, CUdeviceptr to, uint64_t from, size_t count,
                            CUstream stream)
{
    struct recorded_call *call = add_call(index, stream, 0);

    if (!call)
        return;
    call->transfer.to = to;
    call->transfer.from = from;
    call->transfer.count = count;
    recording_thread->missing--;
}

static _Atomic uint64_t *changes_to(const struct kernel *kernel)
{
    return kernel ? &changes_by_kernel[hash_mix(0, (uintptr_t)kernel) % KERNEL_SLOTS]
                  : &changes_to_all;
}

void recording_note_change(const struct kernel *kernel)
{
    ++*changes_to(kernel);
}

uint64_t recording_epoch(const struct recording *recording)
{
    uint64_t epoch = changes_to_all;

    for (size_t at = 0; at < recording->size;) {
        const struct recorded_call *call = (const void *)(recording->bytes + at);

        if (call->index == API_INDEX_cuLaunchKernel || call->index == API_INDEX_cuLaunchKernelEx)
            epoch += *changes_to(call->launch.kernel);
        at += size_with(call->args_size);
    }
    return epoch;
}

/* Below 4 GiB it could as well be a number. */
static bool is_out_of_devices_reach(uint64_t word)
{
    return word > UINT32_MAX && !pageable_is_shared() &&
           memory_is_readable((const void *)(uintptr_t)word, 1) &&
           driver_pointer_attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, word) == 0;
}

/* cuDNN passes some kernels the addresses of its own copies of scalars, beside their values. */
static bool args_match(const unsigned char *a, const unsigned char *b, uint32_t size)
{
    uint64_t first;
    uint64_t second;

    for (uint32_t at = 0; at < size; at += sizeof first) {
        memcpy(&first, a + at, sizeof first);
        memcpy(&second, b + at, sizeof second);
        if (first != second && !(is_out_of_devices_reach(first) && is_out_of_devices_reach(second)))
            return false;
    }
    return true;
}

bool recordings_match(const struct recording *a, const struct recording *b)
{
    for (size_t at = 0; a->size == b->size && at < a->size;) {
        const struct recorded_call *first = (const void *)(a->bytes + at);
        const struct recorded_call *second = (const void *)(b->bytes + at);

        if (memcmp(a->bytes + at, b->bytes + at, sizeof *first) != 0 ||
            !args_match(first->args, second->args, first->args_size))
            return false;
        at += size_with(first->args_size);
    }
    return a->size == b->size;
}

static CUresult play_launch(const struct recorded_call *call, api_function wrapper)
{
    const uint32_t *grid = call->launch.grid;
    const uint32_t *block = call->launch.block;
    unsigned shared_bytes = call->launch.shared_bytes;
    struct driver_args args;

    if (call->launch.has_one_buffer)
        args_as_extra(&args, call->args, call->args_size);
    else
        args_as_params(&args, call->args, call->launch.kernel);
    if (call->index == API_INDEX_cuLaunchKernel)
        return ((PFN_cuLaunchKernel_v4000)wrapper)(call->launch.handle, grid[0], grid[1], grid[2],
                                                   block[0], block[1], block[2], shared_bytes,
                                                   call->stream, args.params, args.extra);

    CUlaunchAttribute list[MAX_ATTRIBUTES];
    CUlaunchConfig config = {grid[0],      grid[1],
                             grid[2],      block[0],
                             block[1],     block[2],
                             shared_bytes, call->stream,
                             list,         attributes_write(&call->launch.attributes, list)};

    return ((PFN_cuLaunchKernelEx_v11060)wrapper)(&config, call->launch.handle, args.params,
                                                  args.extra);
}

/* Through our own wrappers, as the library's calls came. */
static CUresult play(const struct recorded_call *call)
{
    api_function wrapper = api_table[call->index].wrapper;
    CUdeviceptr to = call->transfer.to;
    uint64_t from = call->transfer.from;
    size_t count = call->transfer.count;

    switch (call->index) {
    case API_INDEX_cuMemsetD8Async:
        return ((PFN_cuMemsetD8Async_v3020)wrapper)(to, (uint8_t)from, count, call->stream);
    case API_INDEX_cuMemsetD16Async:
        return ((PFN_cuMemsetD16Async_v3020)wrapper)(to, (uint16_t)from, count, call->stream);
    case API_INDEX_cuMemsetD32Async:
        return ((PFN_cuMemsetD32Async_v3020)wrapper)(to, (uint32_t)from, count, call->stream);
    case API_INDEX_cuMemcpyDtoDAsync_v2:
        return ((PFN_cuMemcpyDtoDAsync_v3020)wrapper)(to, from, count, call->stream);
    default:
        return play_launch(call, wrapper);
    }
}

bool recording_play(const struct recording *recording, bool *has_begun)
{
    for (size_t at = 0; at < recording->size;) {
        const struct recorded_call *call = (const void *)(recording->bytes + at);

        *has_begun = at > 0;
        if (play(call) != CUDA_SUCCESS)
            return false;
        at += size_with(call->args_size);
    }
    return true;
}
