#include "shim/hooks/api.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "shim/hooks/unhooked.h"
#include "shim/hooks/unknown.h"
#include "shim/interpose/loader.h"
#include "util/forks.h"

static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;

/* Not cublasCreate, cudnnCreate or cudaMalloc. */
EARLY bool api_is_driver_name(const char *name)
{
    return name && name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

api_function api_resolve(struct api *api)
{
    /* Standing aside, we give way to whatever comes next, be it the driver or another hook. */
    void *real = process_takes_calls() ? NULL : loader_find(RTLD_NEXT, api->symbol);

    if (!real)
        real = loader_driver_symbol(api->symbol);
    /* Our export may have displaced a stub of the program's that would have loaded the driver. */
    if (!real) {
        loader_load_driver();
        real = loader_driver_symbol(api->symbol);
    }
    atomic_store_explicit(&api->real, (api_function)real, memory_order_release);
    return (api_function)real;
}

struct api *api_find_symbol(const char *symbol)
{
    for (struct api *api = api_table; api < api_table + API_KNOWN; api++)
        if (strcmp(api->symbol, symbol) == 0)
            return api;
    return NULL;
}

struct api *api_find_version(const char *name, int version, bool per_thread)
{
    struct api *found = NULL;

    /* A name's plain rows come first, by version, and then its per-thread rows. */
    for (struct api *api = api_table; api < api_table + API_KNOWN; api++)
        if (api->since <= version && (per_thread || !api->per_thread) &&
            strcmp(api->cause.name, name) == 0)
            found = api;
    return found;
}

void *api_wrap_unknown(const char *name, void *real)
{
    struct api *spares = api_table + API_KNOWN;
    size_t index = 0;

    forks_block();
    pthread_mutex_lock(&spare_lock);
    while (index < API_SPARE && spares[index].real && spares[index].real != (api_function)real)
        index++;
    if (index < API_SPARE && !spares[index].real) {
        const char *kept = strdup(name);

        spares[index].cause.name = kept ? kept : "an unknown function";
        spares[index].class = unknown_class(name);
        spares[index].real = (api_function)real;
    }
    pthread_mutex_unlock(&spare_lock);
    forks_allow();
    if (index < API_SPARE)
        return (void *)spare_stubs[index];
    unhooked_report("the program uses more unknown driver functions than can be wrapped");
    return real;
}
