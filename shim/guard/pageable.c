#include "shim/guard/pageable.h"

#include <string.h>

#include "shim/state/driver.h"
#include "shim/state/registry.h"
#include "util/inlining.h"
#include "util/readable.h"

/* Linux maps nothing below this by default. It spares most counts and sizes a look-up. */
enum {
    LOWEST_ADDRESS = 32 << 10
};

enum answer {
    UNKNOWN,
    NO,
    YES,
};

SLOW_PATH static enum answer ask_devices(void)
{
    const CUdevice_attribute attribute =
        CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES;
    int count = 0;
    int uses_them = 0;

    if (driver.cuDeviceGetCount(&count) != CUDA_SUCCESS)
        return UNKNOWN;
    for (CUdevice device = 0; device < count && !uses_them; device++)
        if (driver.cuDeviceGetAttribute(&uses_them, attribute, device) != CUDA_SUCCESS)
            return UNKNOWN;
    return uses_them ? YES : NO;
}

bool pageable_is_shared(void)
{
    /* Relaxed: it publishes no other data, and threads that race store the same answer. */
    static _Atomic enum answer known;
    enum answer answer = atomic_load_explicit(&known, memory_order_relaxed);

    if (UNLIKELY(answer == UNKNOWN) && (answer = ask_devices()) != UNKNOWN)
        atomic_store_explicit(&known, answer, memory_order_relaxed);
    return answer != NO;
}

/* The table is asked first, since nearly every address is in it and that takes no system call. */
SLOW_PATH static bool is_pageable(uint64_t address)
{
    struct allocation found;

    return address >= LOWEST_ADDRESS && !registry_find_plain(address, &found) &&
           !registry_find_live(address, &found) &&
           memory_is_readable((const void *)(uintptr_t)address, 1);
}

/* Only a whole parameter counts. The padding and unused members of a library's structs are full of
 * host addresses that no kernel follows. */
bool pageable_is_reached_from(const struct kernel *kernel, const void *args, uint32_t args_size)
{
    uint64_t word;

    if (LIKELY(!pageable_is_shared()))
        return false;
    for (const struct kernel_param *param = kernel->params;
         param < kernel->params + kernel->param_count; param++) {
        if (param->size != sizeof word || param->offset + sizeof word > args_size)
            continue;
        memcpy(&word, (const char *)args + param->offset, sizeof word);
        if (is_pageable(word))
            return true;
    }
    return false;
}
