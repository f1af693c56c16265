#include "shim/hooks/unknown.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "shim/hooks/api_rows.h"
#include "shim/interpose/loader.h"
#include "shim/interpose/unhooked.h"
#include "shim/locks.h"
#include "util/forks.h"

enum {
    NAME_SIZE = 128
};

static struct mutex lock = MUTEX(LOCK_UNKNOWN);

/* The latest known ABI of the same function, or NULL. Suffixes such as _v3 and _ptsz go. */
static const struct api *find_predecessor(const char *name)
{
    char base[NAME_SIZE] = "";

    memcpy(base, name, MIN(strcspn(name, "_"), sizeof base - 1));
    return api_find_version(base, INT_MAX, false);
}

static bool is_query(const char *name)
{
    return strstr(name, "Get") || strstr(name, "IsCapturing");
}

static enum api_class class_of(const char *name)
{
    const struct api *older = find_predecessor(name);

    if (older &&
        (older->class == API_RESET || older->class == API_NOGRAPH || older->class == API_SHARES))
        return older->class;
    /* A newer cuGetProcAddress would hand out functions that bypass our wrappers. */
    if (older && (older->class == API_VITAL || older->class == API_ENTRY))
        return API_UNSAFE;
    if (is_query(name) || (older && older->class == API_PASS))
        return API_FLUSH;
    /* Work that is meant for a capture must not be held, or it would run. */
    if (strcasestr(name, "captur") || loader_name_starts_with(name, "cuStreamBegin"))
        return API_UNSAFE;
    return loader_name_starts_with(name, "cuGraph") && !loader_name_starts_with(name, "cuGraphics")
               ? API_GRAPH
               : API_FLUSH;
}

void *unknown_wrap(const char *name, void *real)
{
    struct api *spares = api_table + API_KNOWN;
    size_t index = 0;

    forks_block();
    mutex_lock(&lock);
    while (index < API_SPARE && spares[index].real && spares[index].real != (api_function)real)
        index++;
    if (index < API_SPARE && !spares[index].real) {
        const char *kept = strdup(name);

        spares[index].cause.name = kept ? kept : "an unknown function";
        spares[index].class = class_of(name);
        spares[index].real = (api_function)real;
    }
    mutex_unlock(&lock);
    forks_allow();
    if (index < API_SPARE)
        return (void *)spare_stubs[index];
    unhooked_report("the program uses more unknown driver functions than can be wrapped");
    return real;
}
