#include "shim/state/frames.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "shim/locks.h"
#include "shim/report/knobs.h"
#include "util/forks.h"
#include "util/names.h"
#include "util/table.h"

enum {
    MAX_FRAMES = 1 << 15
};

struct frame_entry {
    uint64_t key;
    struct frame frame;
    UT_hash_handle hh;
    char names[];
};

static struct mutex lock = MUTEX(LOCK_BACKTRACES);
static struct frame_entry *entries;

/* Returns whether the question is settled: the frame is known, or there is no room for it. */
static bool look_up(uint64_t key, const struct frame **frame)
{
    struct frame_entry *entry;

    mutex_lock(&lock);
    HASH_FIND(hh, entries, &key, sizeof key, entry);
    bool is_full = HASH_COUNT(entries) >= MAX_FRAMES;
    mutex_unlock(&lock);

    *frame = entry ? &entry->frame : NULL;
    return entry || is_full;
}

static const struct frame *keep(uint64_t key, struct frame frame)
{
    size_t file_size = strlen(frame.file) + 1;
    size_t function_size = strlen(frame.function) + 1;
    struct frame_entry *entry = malloc(sizeof *entry + file_size + function_size);

    if (!entry)
        return NULL;
    frame.file = memcpy(entry->names, frame.file, file_size);
    frame.function = memcpy(entry->names + file_size, frame.function, function_size);
    entry->key = key;
    entry->frame = frame;
    mutex_lock(&lock);
    HASH_ADD(hh, entries, key, sizeof key, entry);
    bool added = TABLE_ADDED(entry);
    mutex_unlock(&lock);

    if (added)
        return &entry->frame;
    free(entry);
    return NULL;
}

static bool is_library(const char *file)
{
    static const char *const MARKS[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
                                        "/lib64/python3",  "/torchinductor_", "<frozen ",
                                        "<eval_with_key>", "<cgshim>"};

    for (size_t i = 0; i < sizeof MARKS / sizeof *MARKS; i++) {
        if (strstr(file, MARKS[i]))
            return true;
    }
    return false;
}

const struct frame *frames_python(struct python_frame frame)
{
    uint64_t key = python_frame_key(frame);
    const struct frame *known;
    char file[PYTHON_TEXT_SIZE];
    char function[PYTHON_TEXT_SIZE];

    if (look_up(key, &known))
        return known;
    uint32_t line = python_name_frame(frame, file, function);

    return keep(key, (struct frame){file, function, .line = line, .is_library = is_library(file)});
}

struct object_search {
    uintptr_t address;
    const char *name;
    uintptr_t bias;
};

static int find_object(struct dl_phdr_info *object, size_t size, void *data)
{
    struct object_search *search = data;

    (void)size;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        if (part->p_type == PT_LOAD &&
            search->address - object->dlpi_addr - part->p_vaddr < part->p_memsz) {
            /* The loader has no name for the program. */
            search->name = object->dlpi_name[0] ? object->dlpi_name : "/proc/self/exe";
            search->bias = object->dlpi_addr;
        }
    }
    return search->name != NULL;
}

const struct frame *frames_native(const void *address)
{
    const struct frame *frame;
    struct object_search object = {.address = (uintptr_t)address};
    Dl_info info;
    char function[READABLE_NAME_SIZE] = "";

    if (look_up(object.address, &frame))
        return frame;
    forks_block();
    dl_iterate_phdr(find_object, &object);
    forks_allow();
    if (!object.name)
        return NULL;
    /* dladdr() waits for constructors, and one may be waiting for the pool that has called us. */
    if (knobs.backtrace && dladdr(address, &info) && info.dli_sname)
        names_readable(info.dli_sname, function);

    char *path = realpath(object.name, NULL);

    frame = keep(object.address, (struct frame){path ? path : object.name, function,
                                                .address = object.address - object.bias});
    free(path);
    return frame;
}
