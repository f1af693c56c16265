/* PyTorch's caching allocator, in libc10_cuda, tells the profiler in libc10 of every block, whether
 * or not one is recording. The call crosses from one library to the other, so we can stand in it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "include/cgshim.h"
#include "shim/hooks/allocators/reporting.h"
#include "shim/interpose/loader.h"
#include "shim/state/registry.h"
#include "util/inlining.h"

/* c10::reportMemoryUsageToProfiler(void *, long, size_t, size_t, c10::Device) */
#define REPORT_SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

enum {
    DEVICE_TYPE_CUDA = 1
};

struct c10_device {
    int8_t type;
    int8_t index;
};

/* `change` is the block's size, and negative for a free. */
typedef void report_function(void *base, int64_t change, size_t allocated, size_t reserved,
                             struct c10_device device);

__attribute__((visibility("default"))) report_function pytorch_report __asm__(REPORT_SYMBOL);

/* The object is never closed, since we keep a pointer into it. */
static void *find_from(const char *path)
{
    void *object = path ? loader_open_loaded(path) : NULL;
    void *found = object ? loader_find(object, REPORT_SYMBOL) : NULL;

    return found && !loader_is_ours(found) ? found : NULL;
}

/* Python loads PyTorch with RTLD_LOCAL, where RTLD_NEXT does not look. */
RARE_PATH static report_function *find_original(const void *caller)
{
    int saved_errno = errno;
    void *found = loader_find(RTLD_NEXT, REPORT_SYMBOL);

    if (!found)
        found = find_from(loader_path_of(caller));
    if (!found)
        found = find_from("libc10.so");
    errno = saved_errno;
    return (report_function *)found;
}

READ_MOSTLY static _Atomic(report_function *) original;

SLOW_PATH static void report_unlogged(void *base, int64_t change, size_t allocated, size_t reserved,
                                      struct c10_device device, const void *caller)
{
    report_function *next = original;

    if (!next)
        original = next = find_original(caller);
    if (device.type == DEVICE_TYPE_CUDA && change != 0 && reporting_is_wanted()) {
        if (change > 0)
            reporting_allocated(POOL_PYTORCH, base, (size_t)change, CGSHIM_BLOCK_GRAPH_POOL);
        else
            reporting_freed(base);
        registry_open_log((uint8_t)device.index);
    }
    if (next)
        next(base, change, allocated, reserved, device);
}

/* PyTorch calls this twice for each operator, so every instruction shows. */
FAST_PATH void pytorch_report(void *base, int64_t change, size_t allocated, size_t reserved,
                              struct c10_device device)
{
    report_function *next = original;

    if (LIKELY(
            next && device.type == DEVICE_TYPE_CUDA && base && change != 0 &&
            registry_log_block((uint8_t)device.index,
                               (struct block_change){(uintptr_t)base, (uint64_t)MAX(change, 0)})))
        next(base, change, allocated, reserved, device);
    else
        report_unlogged(base, change, allocated, reserved, device, __builtin_return_address(0));
}
