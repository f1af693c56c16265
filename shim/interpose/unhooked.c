#include "shim/interpose/unhooked.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>

#include "shim/interpose/loader.h"
#include "shim/interpose/role.h"
#include "shim/report/log.h"
#include "shim/state/bypass.h"
#include "shim/state/context.h"
#include "shim/submit/flush.h"
#include "util/clock.h"
#include "util/objects.h"

/* We jump to dlopen, so we never see it return. After another thread's dlopen, every CUDA call
 * looks for new objects until this much time has passed. */
enum {
    LOAD_TIMEOUT_NS = NS_PER_S
};

/* These launch kernels of the program's without the public functions. */
static const char *const opaque_libraries[] = {"libnvoptix.", "libnvcuvid.", "libnvidia-encode."};

static _Atomic(const char *) first_found;
static _Atomic uint64_t last_load_ns;
static _Thread_local uint64_t own_load_ns;

/* The loader numbers the objects that it adds. All of these are such numbers. */
static _Atomic uint64_t noticed_until;
static _Atomic uint64_t checked_until;
static _Atomic uint64_t deep_from = UINT64_MAX; /* the first that RTLD_DEEPBIND may have added */

/* Returns why the object is an unhooked path, or NULL. */
typedef const char *object_test(const struct dl_phdr_info *object, void *data);

struct search {
    object_test *test;
    void *data;
    const char *found;
};

static int test_object(struct dl_phdr_info *object, size_t size, void *data)
{
    struct search *search = data;

    (void)size;
    search->found = search->test(object, search->data);
    return search->found != NULL;
}

static void search_since(uint64_t first, object_test *test, void *data)
{
    struct search search = {test, data, NULL};

    objects_iterate_since(first, test_object, &search);
    if (search.found)
        unhooked_report(search.found);
}

static const char *test_deep_object(const struct dl_phdr_info *object, void *unused)
{
    (void)unused;
    if (loader_is_below_us(object->dlpi_name) ||
        !(object_mentions(object, "libcuda.so") || object_mentions(object, "cuLaunchKernel") ||
          object_mentions(object, "cuGetProcAddress")))
        return NULL;
    return "a library that uses CUDA was opened with RTLD_DEEPBIND, so its calls go round us";
}

static int is_driver_with(struct dl_phdr_info *object, size_t size, void *symbol)
{
    (void)size;
    return loader_is_driver(object->dlpi_name) && object_names(object, symbol);
}

/* Other libraries, such as cuFile, name their functions as the driver does. dlsym() could tell, but
 * would take the loader's locks in the wrong order here. */
static bool is_unknown_driver_function(const struct import *import, void *data)
{
    symbol_test *is_known = (symbol_test *)data;

    return loader_is_driver_name(import->name) && !is_known(import->name) &&
           objects_iterate(is_driver_with, (void *)import->name);
}

static const char *test_any_object(const struct dl_phdr_info *object, void *is_known)
{
    for (size_t i = 0; i < sizeof opaque_libraries / sizeof *opaque_libraries; i++)
        if (object_is_named(object->dlpi_name, opaque_libraries[i]))
            return "OptiX or a video codec is loaded, and sends work that we cannot see";
    if (!loader_is_below_us(object->dlpi_name) &&
        object_visit_imports(object, is_unknown_driver_function, is_known))
        return "the program is linked against a driver function that is newer than cgshim";
    return NULL;
}

static void check_deep_objects(void)
{
    uint64_t first = deep_from;

    if (first != UINT64_MAX && first < objects_added()) {
        search_since(first, test_deep_object, NULL);
        atomic_compare_exchange_strong(&deep_from, &first, UINT64_MAX);
    }
}

static void stop_if_found(void)
{
    static struct flush_cause cause = {.name = "dlopen"};

    if (first_found && process_current_role == ROLE_ACTIVE && !context_is_borrowed &&
        knobs.mode != MODE_OBSERVE && bypass_for_good(first_found))
        flush(&cause, ALL_STREAMS);
}

void unhooked_report(const char *why)
{
    const char *none = NULL;

    atomic_compare_exchange_strong(&first_found, &none, why);
    process_needs_rescan = true;
    stop_if_found();
}

void unhooked_check(symbol_test *is_known)
{
    uint64_t load_ns = last_load_ns;
    uint64_t added = objects_added();
    uint64_t noticed = noticed_until;

    /* Before the flag is cleared, so that no thread misses both. */
    while (noticed < added && !atomic_compare_exchange_weak(&noticed_until, &noticed, added))
        continue;
    if (load_ns == own_load_ns || clock_ns() - load_ns > LOAD_TIMEOUT_NS) {
        process_needs_rescan = false;
        /* note_load() stores the time and then the flag. All four accesses are sequentially
         * consistent, so either this sees its time or its flag is stored after ours. */
        if (last_load_ns != load_ns)
            process_needs_rescan = true;
    }
    if (added != checked_until) {
        check_deep_objects();
        search_since(checked_until, test_any_object, (void *)is_known);
        checked_until = added;
    }
    stop_if_found();
}

uint64_t unhooked_objects_noticed(void)
{
    return noticed_until;
}

static void note_load(int flags, const void *caller)
{
    static struct flush_cause cause = {.name = "dlopen"};
    int saved_errno = errno;

    /* Objects added from here on do not belong to an earlier dlopen with RTLD_DEEPBIND. */
    check_deep_objects();
    deep_from = UINT64_MAX;
    if ((flags & RTLD_DEEPBIND) && !loader_is_below_us(loader_path_of(caller))) {
        deep_from = objects_added();
        /* Its constructors may launch. */
        if (process_current_role == ROLE_ACTIVE && !context_is_borrowed)
            flush(&cause, ALL_STREAMS);
    }
    own_load_ns = clock_ns();
    last_load_ns = own_load_ns;
    process_needs_rescan = true;
    errno = saved_errno;
}

void *route_dlopen(const char *path, int flags, long unused, const void *caller)
{
    (void)unused;
    if (path && !(flags & RTLD_NOLOAD) && process_current_role != ROLE_ASIDE)
        note_load(flags, caller);
    return loader_next_dlopen();
}

void *route_dlmopen(long namespace, const char *path, int flags, const void *caller)
{
    if (namespace == LM_ID_BASE)
        route_dlopen(path, flags, 0, caller);
    else if (!loader_is_below_us(loader_path_of(caller)))
        unhooked_report("a library was opened with dlmopen, where we cannot see its calls");
    return loader_next_dlmopen();
}

/* The program itself may well have wrappers of its own, or stubs that stand for our exports. */
static const char *foreign_path(const void *address)
{
    const char *path = address && !loader_is_ours(address) ? loader_path_of(address) : NULL;

    if (!path || loader_is_driver(path) || object_is_named(path, "libc.so") ||
        loader_is_program(address))
        return NULL;
    return path;
}

const char *unhooked_find_other_definition(const char *symbol)
{
    const char *path = foreign_path(loader_find(RTLD_DEFAULT, symbol));

    return path ? path : foreign_path(loader_find(RTLD_NEXT, symbol));
}
