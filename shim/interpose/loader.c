#include "shim/interpose/loader.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/auxv.h>

#include "util/objects.h"

#define DRIVER_NAME "libcuda.so.1"

typedef void *dlsym_function(void *handle, const char *name);
typedef void *dlopen_function(const char *path, int flags);

/* Not atomic, because a sanitizer turns atomics into calls to its runtime, which has not started.
 * No ordering is needed: racing threads store the same aligned word, and it points at code that was
 * mapped before any of them ran. */
static dlsym_function *volatile libc_dlsym;
static void *volatile next_dlsym;
static void *volatile next_dlopen;
static void *volatile next_dlmopen;

EARLY void *loader_dlsym(void *handle, const char *name)
{
    /* Our own dlsym has no version, so this finds the C library's. The older versions differ from
     * one architecture to the next. */
    if (!libc_dlsym)
        libc_dlsym = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");

    /* Volatile, so that this is no tail call: RTLD_NEXT must start from us. */
    void *volatile found = libc_dlsym(handle, name);

    return found;
}

EARLY static void *next(void *volatile *known, const char *name)
{
    if (!*known)
        *known = loader_dlsym(RTLD_NEXT, name);
    return *known;
}

EARLY void *loader_next_dlsym(void)
{
    return next(&next_dlsym, "dlsym");
}

EARLY void *loader_next_dlopen(void)
{
    return next(&next_dlopen, "dlopen");
}

EARLY void *loader_next_dlmopen(void)
{
    return next(&next_dlmopen, "dlmopen");
}

static void *without_error(void *result)
{
    if (!result)
        dlerror();
    return result;
}

void *loader_find(void *handle, const char *name)
{
    return without_error(loader_dlsym(handle, name));
}

void *loader_open_loaded(const char *path)
{
    return without_error(((dlopen_function *)loader_next_dlopen())(path, RTLD_LAZY | RTLD_NOLOAD));
}

void *loader_find_in(const char *path, const char *name)
{
    void *object = path ? loader_open_loaded(path) : NULL;
    void *found = object ? loader_find(object, name) : NULL;

    if (object)
        dlclose(object);
    return found && !loader_is_ours(found) ? found : NULL;
}

void *loader_driver_symbol(const char *name)
{
    /* Never closed, since we keep pointers into the driver. */
    static _Atomic(void *) handle;

    if (!handle)
        handle = loader_open_loaded(DRIVER_NAME);
    return handle ? loader_find(handle, name) : NULL;
}

void loader_load_driver(void)
{
    without_error(((dlopen_function *)loader_next_dlopen())(DRIVER_NAME, RTLD_LAZY));
}

const char *loader_path_of(const void *address)
{
    Dl_info info;

    return dladdr(address, &info) ? info.dli_fname : NULL;
}

bool loader_is_ours(const void *address)
{
    return loader_path_of(address) == loader_path_of((const void *)&libc_dlsym);
}

bool loader_is_program(const void *address)
{
    return loader_path_of(address) == loader_path_of((const void *)getauxval(AT_PHDR));
}

/* By hand, since a sanitizer looks up strncmp() through us. */
EARLY bool loader_name_starts_with(const char *name, const char *prefix)
{
    while (name && *prefix && *name == *prefix)
        name++, prefix++;
    return name && *prefix == '\0';
}

bool loader_is_driver(const char *path)
{
    return object_is_named(path, "libcuda.so");
}

bool loader_is_cupti(const char *path)
{
    return object_is_named(path, LOADER_CUPTI);
}

EARLY bool loader_is_driver_name(const char *name)
{
    return name && name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

bool loader_is_below_us(const char *path)
{
    return loader_is_driver(path) || loader_is_cupti(path) ||
           object_is_named(path, "libcudadebugger") || object_is_named(path, "libnvidia-");
}
