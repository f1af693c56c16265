/* A library with no use for the driver, though some of its names look like the driver's. */
#include <dlfcn.h>

#include "tests/loader/programs/plugins.h"

int plugin_private(void)
{
    return 1;
}

int cudnnCreate(void)
{
    return 2;
}

int cuPluginVersion(void)
{
    return 3;
}

/* Opened with RTLD_LOCAL, it is in nobody's default scope but its own. */
bool plugin_finds_its_own_symbols(void)
{
    return dlsym(RTLD_DEFAULT, "plugin_private") == plugin_private &&
           dlsym(RTLD_DEFAULT, "cuPluginVersion") == cuPluginVersion && !dlerror() &&
           !dlsym(RTLD_NEXT, "cuPluginVersion") && dlerror();
}
