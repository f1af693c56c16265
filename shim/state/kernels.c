#include "shim/state/kernels.h"

#include <stdlib.h>

#include "shim/locks.h"
#include "shim/state/driver.h"
#include "shim/state/query_cache.h"
#include "util/inlining.h"
#include "util/table.h"

/* Kernels are never freed, so a program that compiles new ones for ever must meet a limit. */
enum {
    KERNELS_MAX_BYTES = 24 << 20
};

/* The parameters and then the name, which together are the key. */
struct described_kernel {
    struct kernel kernel;
    UT_hash_handle hh;
    struct kernel_param params[];
};

struct known_handle {
    CUfunction handle;
    const struct kernel *kernel;
    bool is_library;
    UT_hash_handle hh;
};

static struct {
    struct mutex lock;
    struct described_kernel *all;
    size_t bytes;
    struct known_handle *handles;
} kernels = {.lock = MUTEX(LOCK_KERNELS)};

static CUresult query_param(CUfunction handle, bool is_library, size_t index,
                            struct kernel_param *param)
{
    size_t offset = 0;
    size_t size = 0;
    CUresult result = is_library
                          ? driver.cuKernelGetParamInfo((CUkernel)handle, index, &offset, &size)
                          : driver.cuFuncGetParamInfo(handle, index, &offset, &size);

    *param = (struct kernel_param){(uint32_t)offset, (uint32_t)size};
    return result;
}

/* Only CUDA_ERROR_INVALID_VALUE marks the end. The wrong kind of handle gives another error, which
 * must not be read as "no parameters". */
static bool count_params(CUfunction handle, bool is_library, uint32_t *count)
{
    struct kernel_param param;
    CUresult result;

    for (*count = 0; (result = query_param(handle, is_library, *count, &param)) == CUDA_SUCCESS;)
        if (++*count > KERNEL_MAX_PARAMS)
            return false;
    return result == CUDA_ERROR_INVALID_VALUE;
}

static struct described_kernel *describe(CUfunction handle, bool is_library)
{
    const char *name = NULL;
    uint32_t count;
    uint32_t end = 0;

    if (!count_params(handle, is_library, &count))
        return NULL;
    if ((is_library ? driver.cuKernelGetName(&name, (CUkernel)handle)
                    : driver.cuFuncGetName(&name, handle)) != CUDA_SUCCESS)
        return NULL;

    size_t name_size = strlen(name) + 1;
    struct described_kernel *made = malloc(sizeof *made + count * sizeof *made->params + name_size);

    for (uint32_t i = 0; made && i < count; i++) {
        struct kernel_param *param = &made->params[i];

        if (query_param(handle, is_library, i, param) != CUDA_SUCCESS || param->offset < end ||
            param->offset + param->size > KERNEL_MAX_ARGS_SIZE) {
            free(made);
            return NULL;
        }
        end = param->offset + param->size;
    }
    if (made)
        made->kernel = (struct kernel){memcpy(made->params + count, name, name_size), made->params,
                                       count, end};
    return made;
}

/* Takes `made`, and returns the one kernel with its name and layout. */
static const struct kernel *intern(struct described_kernel *made)
{
    size_t key_size = made->kernel.param_count * sizeof *made->params + strlen(made->kernel.name);
    struct described_kernel *known;

    HASH_FIND(hh, kernels.all, made->params, key_size, known);
    if (!known && kernels.bytes < KERNELS_MAX_BYTES) {
        HASH_ADD_KEYPTR(hh, kernels.all, made->params, key_size, made);
        if (TABLE_ADDED(made)) {
            kernels.bytes += sizeof *made + key_size;
            return &made->kernel;
        }
    }
    free(made);
    return known ? &known->kernel : NULL;
}

static void remember(const struct known_handle *found)
{
    struct known_handle *entry;

    HASH_FIND_PTR(kernels.handles, &found->handle, entry);
    if (entry || !(entry = malloc(sizeof *entry)))
        return;
    *entry = *found;
    HASH_ADD_PTR(kernels.handles, handle, entry);
    if (!TABLE_ADDED(entry))
        free(entry);
}

SLOW_PATH static struct known_handle look_up(CUfunction handle)
{
    struct known_handle found = {.handle = handle, .is_library = true};
    struct known_handle *entry;

    mutex_lock(&kernels.lock);
    HASH_FIND_PTR(kernels.handles, &handle, entry);
    if (entry)
        found = *entry;
    mutex_unlock(&kernels.lock);
    if (entry || !handle || !driver.cuKernelGetParamInfo)
        return found;

    struct described_kernel *made = describe(handle, true);

    if (!made) {
        found.is_library = false;
        made = describe(handle, false);
    }
    mutex_lock(&kernels.lock);
    found.kernel = made ? intern(made) : NULL;
    if (found.kernel)
        remember(&found);
    mutex_unlock(&kernels.lock);
    return found;
}

/* The query cache spares the lock. The low bit of its answer says which kind the handle is. */
struct code kernels_find_code(CUfunction handle)
{
    struct question question = {.asked = &kernels, .subject = handle};
    uint64_t answer;

    if (!query_cache_recall(&question, &answer)) {
        struct known_handle found = look_up(handle);

        if (!found.kernel)
            return (struct code){0};
        answer = (uintptr_t)found.kernel | found.is_library;
        query_cache_keep(&question, answer);
    }
    return (struct code){(const struct kernel *)(answer & ~UINT64_C(1)),
                         answer & 1 ? (CUkernel)handle : NULL};
}

const struct kernel *kernels_find(CUfunction handle)
{
    return kernels_find_code(handle).kernel;
}

const void *kernels_library(CUkernel kernel)
{
    CUlibrary library;

    if (driver.cuKernelGetLibrary && driver.cuKernelGetLibrary(&library, kernel) == CUDA_SUCCESS)
        return library;
    return kernel;
}

void kernels_forget_handles(void)
{
    mutex_lock(&kernels.lock);
    TABLE_FREE_ALL(kernels.handles);
    mutex_unlock(&kernels.lock);
}
