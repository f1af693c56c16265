#include "shim/hooks/api_rows.h"

#include <string.h>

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
