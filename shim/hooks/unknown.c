#include "shim/hooks/unknown.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    NAME_SIZE = 128
};

/* The latest known ABI of the same function, or NULL. Suffixes such as _v3 and _ptsz go. */
static const struct api *find_predecessor(const char *name)
{
    char base[NAME_SIZE];

    snprintf(base, sizeof base, "%.*s", (int)strcspn(name, "_"), name);
    return api_find_version(base, INT_MAX, false);
}

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_query(const char *name)
{
    return strstr(name, "Get") || strstr(name, "IsCapturing");
}

enum api_class unknown_class(const char *name)
{
    const struct api *older = find_predecessor(name);

    if (older &&
        (older->class == API_RESET || older->class == API_NOGRAPH || older->class == API_SHARES))
        return older->class;
    /* A newer cuGetProcAddress would hand out functions that go round us. */
    if (older && (older->class == API_VITAL || older->class == API_ENTRY))
        return API_UNSAFE;
    if (is_query(name) || (older && older->class == API_PASS))
        return API_FLUSH;
    /* Work that is meant for a capture must not be held, or it would run. */
    if (strcasestr(name, "captur") || starts_with(name, "cuStreamBegin"))
        return API_UNSAFE;
    return starts_with(name, "cuGraph") && !starts_with(name, "cuGraphics") ? API_GRAPH : API_FLUSH;
}
