#include "shim/state/frames.h"

#include <stdlib.h>

#include "shim/locks.h"
#include "util/names.h"
#include "util/objects.h"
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

const struct frame *frames_native(const void *address)
{
    uintptr_t key = (uintptr_t)address;
    const struct frame *frame;
    struct dl_phdr_info object;
    char function[READABLE_NAME_SIZE];

    if (look_up(key, &frame))
        return frame;
    if (!objects_find_containing(address, &object))
        return NULL;

    const char *symbol = object_function_at(&object, address);
    /* The loader has no name for the program. */
    const char *name = object.dlpi_name[0] ? object.dlpi_name : "/proc/self/exe";
    char *path = realpath(name, NULL);

    frame =
        keep(key, (struct frame){path ? path : name, symbol ? names_readable(symbol, function) : "",
                                 .address = key - object.dlpi_addr});
    free(path);
    return frame;
}
