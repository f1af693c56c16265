/* The table of driver functions: for each, our wrapper and the real function behind it. */
#pragma once

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "api_table.h"
#include "shim/hooks/process.h"
#include "shim/hooks/trampolines.h"
#include "shim/report/stats.h"

#define EXPORT __attribute__((visibility("default")))

/* What a wrapper returns when no driver has its function. */
#define API_MISSING CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND

typedef void (*api_function)(void);

/* The classes of api.txt. */
enum api_class {
    API_PASS,
    API_FLUSH,
    API_STREAM,
    API_WAIT,
    API_ALLOC,
    API_LOAD,
    API_RESET,
    API_NOGRAPH,
    API_SHARES,
    API_HOOK,
    API_VITAL,
    API_LAUNCH,
    API_ENTRY,
    API_UNSAFE, /* unknown, and may change state that holding depends on */
    API_GRAPH,  /* unknown, and may change a graph of the program's */
};

struct api {
    _Atomic(api_function) real;
    bool per_thread;
    enum api_class class;
    struct flush_cause cause; /* named as cuGetProcAddress names it */
    const char *symbol;
    int since;
    api_function wrapper;
};

/* The rows of api.txt by name and version, then spare rows for functions that it lacks. */
extern struct api api_table[API_KNOWN + API_SPARE];

bool api_is_driver_name(const char *name);
api_function api_resolve(struct api *api);
struct api *api_find_symbol(const char *symbol);

/* The newest known ABI that cuGetProcAddress could give for these arguments. */
struct api *api_find_version(const char *name, int version, bool per_thread);

/* Returns a flush-then-jump stub for a function that the table lacks. */
void *api_wrap_unknown(const char *name, void *real);

static inline api_function api_real(struct api *api)
{
    api_function real = atomic_load_explicit(&api->real, memory_order_acquire);

    return real ? real : api_resolve(api);
}

static inline bool api_intercepts(const struct api *api)
{
    enum role role = process_role();

    return role == ROLE_ACTIVE || (role == ROLE_COUNTING && api->class == API_LAUNCH) ||
           (role != ROLE_ASIDE && api->class == API_ENTRY);
}

/* Stream 0 means a different stream in a per-thread variant. The result is never NULL. */
static inline CUstream api_stream(const struct api *api, CUstream stream)
{
    if (stream)
        return stream;
    return api->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}
