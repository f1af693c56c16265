/* The two ways to ask for a driver function by name: dlsym and cuGetProcAddress.
 *
 * Both must give our wrapper wherever they would have given the driver's function, and otherwise
 * behave as if we were not loaded. dlsym's scope depends on its return address, so its entry is in
 * assembly, and jumps to what route_dlsym() returns: the real dlsym, or give_answer().
 *
 * dlsym treats the functions that we wrap of CUPTI, cuBLAS and cuDNN in the same way. */
#include <dlfcn.h>
#include <errno.h>

#include "shim/hooks/allocators/cupy.h"
#include "shim/hooks/api.h"
#include "shim/hooks/libraries/budget.h"
#include "shim/hooks/libraries/slots.h"
#include "shim/hooks/profilers/cupti.h"
#include "shim/hooks/unknown.h"
#include "shim/interpose/loader.h"

static void *wrap_symbol(const char *name, void *real)
{
    if (slots_is_library_name(name))
        return slots_wrap(name, real);

    struct api *api = api_find_symbol(name);

    if (!api)
        return cupti_is_wrapped(name) ? cupti_wrap(name, real) : unknown_wrap(name, real);
    return api->class == API_PASS ? real : (void *)api->wrapper;
}

/* route_dlsym() hands its answer to this function, which runs next on the same thread. */
static _Thread_local void *answer;

static void *give_answer(void *handle, const char *name)
{
    (void)handle;
    if (!answer)
        return loader_dlsym(RTLD_NEXT, name); /* for its error */
    dlerror();
    return answer;
}

/* A library opened with RTLD_LOCAL also sees its own dependencies, which we do not. */
static void *find_behind_us(const char *name, const char *caller_path)
{
    void *found = loader_find(RTLD_NEXT, name);

    return found ? found : loader_find_in(caller_path, name);
}

/* Whether `found` comes from the library whose function of this name we wrap. */
static bool is_wrapped(const char *name, const void *found)
{
    const char *path = loader_path_of(found);

    if (slots_is_library_name(name))
        return slots_is_library(path);
    return cupti_is_wrapped(name) ? loader_is_cupti(path) : loader_is_driver(path);
}

/* Returns false to leave the look-up to the loader. */
static bool find_answer(void *handle, const char *name, const void *caller)
{
    void *found = loader_find(handle, name);
    bool is_search = handle == RTLD_DEFAULT || handle == RTLD_NEXT;
    /* From the program, RTLD_NEXT leads through our exports too. */
    bool meets_our_export = (found && loader_is_ours(found)) ||
                            (handle == RTLD_NEXT && loader_is_program(caller) && !found);

    if (meets_our_export || (!found && is_search))
        found = find_behind_us(name, loader_path_of(caller));
    if (found && is_wrapped(name, found)) {
        answer = process_takes_calls() ? wrap_symbol(name, found) : NULL;
        return answer != NULL;
    }
    /* Our exports must not make it look as if a driver, or CUPTI, were loaded. */
    answer = found;
    return meets_our_export && !found;
}

static bool is_left_alone(const char *name, const void *caller)
{
    bool is_library_name = slots_is_library_name(name);

    if (is_library_name && !(process_takes_calls() && budget_exists()))
        return true;

    const char *path = loader_path_of(caller);

    return loader_is_below_us(path) || (is_library_name && slots_is_library(path));
}

static bool answer_dlsym(void *handle, const char *name, const void *caller)
{
    int saved_errno = errno;
    bool has_answer = !is_left_alone(name, caller) && find_answer(handle, name, caller);

    errno = saved_errno;
    return has_answer;
}

EARLY void *route_dlsym(void *handle, const char *name, long unused, const void *caller)
{
    (void)unused;
    cupy_note_symbol(name);
    if ((loader_is_driver_name(name) || cupti_is_wrapped(name) || slots_is_library_name(name)) &&
        answer_dlsym(handle, name, caller))
        return (void *)give_answer;
    return loader_next_dlsym();
}

/* The driver has answered with `real`. A version newer than api.txt may mean a new ABI; it does
 * not if the version that we know gives the same function. */
static void *wrap_address(const char *name, void *real, int version, cuuint64_t flags)
{
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    struct api *api = api_find_version(name, version, per_thread);
    PFN_cuGetProcAddress_v11030 ask =
        (PFN_cuGetProcAddress_v11030)api_real(&api_table[API_INDEX_cuGetProcAddress]);
    void *known = NULL;

    if (!api)
        return unknown_wrap(name, real);
    if (!api->per_thread)
        flags &= ~(cuuint64_t)CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    if (!ask || ask(name, &known, api->since, flags) != CUDA_SUCCESS || known != real ||
        !api_real(api))
        return unknown_wrap(name, real);
    return api->class == API_PASS ? real : (void *)api->wrapper;
}

static CUresult swap(CUresult result, const char *name, void **function, int version,
                     cuuint64_t flags)
{
    if (result == CUDA_SUCCESS && name && function && *function)
        *function = wrap_address(name, *function, version, flags);
    return result;
}

CUresult on_cuGetProcAddress(struct api *api, PFN_cuGetProcAddress_v11030 real, const char *symbol,
                             void **pfn, int driverVersion, cuuint64_t flags)
{
    (void)api;
    return swap(real(symbol, pfn, driverVersion, flags), symbol, pfn, driverVersion, flags);
}

CUresult on_cuGetProcAddress_v2(struct api *api, PFN_cuGetProcAddress_v12000 real,
                                const char *symbol, void **pfn, int driverVersion, cuuint64_t flags,
                                CUdriverProcAddressQueryResult *symbolFound)
{
    (void)api;
    return swap(real(symbol, pfn, driverVersion, flags, symbolFound), symbol, pfn, driverVersion,
                flags);
}
