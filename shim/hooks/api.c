#include "shim/hooks/api.h"

#include <dlfcn.h>
#include <stddef.h>

#include "shim/interpose/loader.h"

RARE_PATH api_function api_resolve(struct api *api)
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
    /* Release: whoever calls it must see the driver as the loader has left it. */
    atomic_store_explicit(&api->real, (api_function)real, memory_order_release);
    return (api_function)real;
}
