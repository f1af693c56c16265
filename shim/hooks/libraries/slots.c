#include "shim/hooks/libraries/slots.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "shim/hooks/libraries/handles.h"
#include "shim/hooks/libraries/support.h"
#include "shim/interpose/loader.h"
#include "shim/interpose/unhooked.h"
#include "shim/locks.h"
#include "shim/report/log.h"
#include "util/inlining.h"
#include "util/objects.h"
#include "util/table.h"

static const char *const file_names[LIBRARY_COUNT] = {
    [LIBRARY_BLAS] = "libcublas.so",
    [LIBRARY_LT] = "libcublasLt.so",
    [LIBRARY_DNN] = "libcudnn.so",
};

/* An object that imports from the libraries. It may be unloaded until we have opened it. */
struct importer {
    struct importer *next;
    struct dl_phdr_info object;
    void *handle;
    bool was_changed;
    char path[];
};

/* The lock guards the next three. The libraries are never closed, since we point into them. */
static struct spinlock lock = SPINLOCK(LOCK_REDIRECT);
static void *opened[LIBRARY_COUNT];
static bool found_unbound;
static uint64_t known_removed;

static _Atomic uint64_t examined_until; /* in the loader's count of added objects */
static atomic_bool needs_second_look;

EARLY bool slots_is_library_name(const char *name)
{
    return loader_name_starts_with(name, "cublas") || loader_name_starts_with(name, "cudnn");
}

/* By whole names, since programs have libraries of their own such as libcublas_wrapper.so. */
bool slots_is_library(const char *path)
{
    static const char *const parts_of_cudnn[] = {
        "libcudnn_adv.so",   "libcudnn_cnn.so",       "libcudnn_engines_", "libcudnn_ext.so",
        "libcudnn_graph.so", "libcudnn_heuristic.so", "libcudnn_ops.so",
    };
    bool is_named = false;

    for (enum library library = 0; library < LIBRARY_COUNT; library++)
        is_named |= object_is_named(path, file_names[library]);
    for (size_t i = 0; i < sizeof parts_of_cudnn / sizeof *parts_of_cudnn; i++)
        is_named |= object_is_named(path, parts_of_cudnn[i]);
    return is_named;
}

static void end_all(const char *subject, const char *why)
{
    for (enum library library = 0; library < LIBRARY_COUNT; library++)
        support_end(library, subject, why);
}

/* Returns the row if the function is to be wrapped. */
static struct library_call *consider(const char *name)
{
    for (struct library_call *call = library_table; call < library_table + LIBRARY_ROWS; call++) {
        size_t length = strcspn(call->symbol, "*");

        if (strncmp(name, call->symbol, length + !call->symbol[length]) != 0)
            continue;
        if (call->class == CALL_LOGS)
            end_all(name, "may turn logging on");
        else if (call->class == CALL_STOP)
            support_end(call->library, name, "may be called, and cannot be followed");
        return call->wrapper ? call : NULL;
    }
    return NULL;
}

static bool note_real(struct library_call *call, void *real)
{
    void *known = NULL;

    if (atomic_compare_exchange_strong(&call->real, &known, real) || known == real)
        return true;
    support_end(call->library, call->symbol, "has two definitions");
    return false;
}

void *slots_wrap(const char *name, void *real)
{
    struct library_call *call = consider(name);

    return call && note_real(call, real) ? call->wrapper : NULL;
}

static int count_copies(struct dl_phdr_info *object, size_t size, void *counts)
{
    (void)size;
    for (enum library library = 0; library < LIBRARY_COUNT; library++)
        ((unsigned *)counts)[library] += object_is_named(object->dlpi_name, file_names[library]);
    return 0;
}

static bool open_library(enum library library)
{
    static char path[PATH_MAX];

    if (!objects_find(file_names[library], path) || !(opened[library] = loader_open_loaded(path)))
        return false;
    for (struct library_call *call = library_table; call < library_table + LIBRARY_ROWS; call++) {
        void *real = call->library == library && call->caller
                         ? loader_find(opened[library], call->symbol)
                         : NULL;

        if (real)
            note_real(call, real);
    }
    return true;
}

/* Returns whether it found a library that is new. */
static bool open_libraries(void)
{
    unsigned copies[LIBRARY_COUNT] = {0};
    bool found_new = false;

    objects_iterate(count_copies, copies);
    for (enum library library = 0; library < LIBRARY_COUNT; library++) {
        if (copies[library] > 1)
            support_end(library, file_names[library], "is loaded twice");
        if (copies[library] > 0 && !opened[library])
            found_new |= open_library(library);
    }
    return found_new;
}

static bool is_library_import(const struct import *import, void *unused)
{
    (void)unused;
    return slots_is_library_name(import->name);
}

static int collect_importer(struct dl_phdr_info *object, size_t size, void *list)
{
    (void)size;
    if (slots_is_library(object->dlpi_name) ||
        !object_visit_imports(object, is_library_import, NULL))
        return 0;

    size_t path_size = strlen(object->dlpi_name) + 1;
    struct importer *importer = calloc(1, sizeof *importer + path_size);

    if (!importer) {
        end_all("there is", "no memory");
        return 1;
    }
    importer->object = *object;
    memcpy(importer->path, object->dlpi_name, path_size);
    LL_PREPEND(*(struct importer **)list, importer);
    return 0;
}

/* What the loader has bound the slot to. If it is unbound, `real` only if nothing else can be. */
static void *target_of(const struct import *import, const struct importer *importer, void *real)
{
    void *target = __atomic_load_n(import->slot, __ATOMIC_RELAXED);

    if (!object_contains(&importer->object, target))
        return target;
    found_unbound = true;
    /* The symbol's version may lead past the global definition, to the copy that it was linked to.
     */
    target = loader_find(importer->handle, import->name);
    if (!target || target == real)
        target = loader_find(RTLD_DEFAULT, import->name);
    return target ? target : real;
}

static bool take_slot(const struct import *import, void *data)
{
    struct importer *importer = data;
    struct library_call *call = slots_is_library_name(import->name) ? consider(import->name) : NULL;
    void *real = call ? call->real : NULL;

    if (!real)
        return false;

    /* An address that the program has taken may have been copied anywhere. */
    void *target = import->is_call ? target_of(import, importer, real) : NULL;

    if (target == real && object_write_slot(&importer->object, import->slot, call->wrapper))
        importer->was_changed = true;
    else if (target != call->wrapper && call->class != CALL_CALL && call->class != CALL_QUERY)
        support_end(call->library, call->symbol, "can be called without cgshim seeing it");
    return false;
}

/* Opening it waits until the loader has finished with it, and keeps it loaded. */
static bool take_slots(struct importer *importer)
{
    struct link_map *map;

    importer->handle = loader_open_loaded(*importer->path ? importer->path : NULL);
    if (!importer->handle)
        return false;
    if (dlinfo(importer->handle, RTLD_DI_LINKMAP, &map) == 0 &&
        map->l_addr == importer->object.dlpi_addr)
        object_visit_imports(&importer->object, take_slot, importer);
    dlclose(importer->handle);
    if (importer->was_changed)
        log_debug("took over the library calls of %s", *importer->path ? importer->path : "main");
    return importer->was_changed;
}

static void examine_objects(uint64_t first)
{
    struct importer *importers = NULL;
    struct importer *importer;
    struct importer *next;
    bool was_changed = false;

    if (open_libraries())
        first = 0;
    if (opened[LIBRARY_BLAS] || opened[LIBRARY_LT] || opened[LIBRARY_DNN])
        objects_iterate_since(first, collect_importer, &importers);
    found_unbound = false;
    LL_FOREACH_SAFE (importers, importer, next) {
        was_changed |= take_slots(importer);
        free(importer);
    }

    uint64_t removed = objects_removed();

    /* An object that has come and gone since the last look may have called a setter too. */
    if (was_changed || removed != known_removed) {
        known_removed = removed;
        handles_forget_all();
        needs_second_look |= found_unbound;
    }
}

SLOW_PATH static bool catch_up(bool is_second_look)
{
    if (!spinlock_try(&lock))
        return false;

    int saved_errno = errno;
    uint64_t until = unhooked_objects_noticed();

    if (is_second_look)
        needs_second_look = false;
    examine_objects(is_second_look ? 0 : examined_until);
    examined_until = until;
    errno = saved_errno;
    spinlock_unlock(&lock);
    return true;
}

bool slots_are_ours(void)
{
    return examined_until == unhooked_objects_noticed() || catch_up(false);
}

void slots_look_again(void)
{
    if (needs_second_look)
        catch_up(true);
}
