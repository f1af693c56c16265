/* The paths that steps have taken: a small table, least recently used out. */
#include "tracker/steps/paths.h"

#include <stdlib.h>

#include "util/hash.h"

const struct site_pointer *site_pointer_at(const struct site *site, struct word_place place)
{
    for (uint32_t i = 0; i < site->pointer_count; i++) {
        if (word_order(site->pointers[i].place) == word_order(place))
            return &site->pointers[i];
    }
    return NULL;
}

static uint32_t shared_length(const struct path *path, const struct launch_history *history,
                              struct launch_range launches)
{
    uint32_t shared = 0;

    while (shared < path->length && launches.start + shared < launches.end &&
           path->sites[shared].kernel == history_at(history, launches.start + shared)->kernel)
        shared++;
    return shared;
}

static void forget(struct paths *paths, uint32_t index)
{
    struct path *path = paths->all[index];

    paths->bytes -= path->bytes;
    paths->all[index] = paths->all[--paths->count];
    free(path);
}

static void make_room(struct paths *paths, size_t bytes)
{
    while (paths->count > 0 &&
           (paths->count == PATHS_MAX || paths->bytes + bytes > PATHS_MAX_BYTES)) {
        uint32_t oldest = 0;

        for (uint32_t i = 1; i < paths->count; i++) {
            if (paths->all[i]->last_visit < paths->all[oldest]->last_visit)
                oldest = i;
        }
        forget(paths, oldest);
    }
}

static void lay_out_sites(struct path *path, const struct launch_history *history, uint64_t start)
{
    uint64_t before = 0;
    uint64_t after = 0;

    for (uint32_t i = 0, back = path->length - 1; i < path->length; i++, back--) {
        path->sites[i].kernel = history_at(history, start + i)->kernel;
        before = hash_mix(before, (uintptr_t)path->sites[i].kernel);
        after = hash_mix(after, (uintptr_t)history_at(history, start + back)->kernel);
        path->sites[i].hash_before = (uint32_t)before;
        path->sites[back].hash_after = (uint32_t)after;
    }
}

static struct path *add(struct paths *paths, const struct launch_history *history,
                        struct launch_range launches)
{
    uint32_t length = (uint32_t)(launches.end - launches.start);
    size_t bytes = sizeof(struct path) + length * sizeof(struct site);

    for (uint64_t i = launches.start; i < launches.end; i++)
        bytes += history_at(history, i)->pointer_count * sizeof(struct site_pointer);
    struct path *path = bytes <= PATHS_MAX_BYTES ? calloc(1, bytes) : NULL;

    if (!path)
        return NULL;
    make_room(paths, bytes);
    path->hash = history_hash(history, launches.start, length);
    path->bytes = bytes;
    path->pointers = (struct site_pointer *)&path->sites[length];
    path->length = length;
    lay_out_sites(path, history, launches.start);
    paths->all[paths->count++] = path;
    paths->bytes += bytes;
    return path;
}

struct path *paths_intern(struct paths *paths, const struct launch_history *history,
                          struct launch_range launches)
{
    uint32_t length = (uint32_t)(launches.end - launches.start);
    uint64_t hash = history_hash(history, launches.start, length);

    for (uint32_t i = 0; i < paths->count; i++) {
        struct path *path = paths->all[i];

        if (path->hash == hash && path->length == length &&
            shared_length(path, history, launches) == length)
            return path;
    }
    return add(paths, history, launches);
}

struct path *paths_closest(const struct paths *paths, const struct launch_history *history,
                           struct launch_range launches, uint32_t *shared)
{
    struct path *closest = NULL;

    *shared = 0;
    for (uint32_t i = 0; i < paths->count; i++) {
        struct path *path = paths->all[i];
        uint32_t length = shared_length(path, history, launches);

        if (length > *shared || (length == *shared && length == path->length)) {
            closest = path;
            *shared = length;
        }
    }
    return closest;
}

void paths_forget_since(struct paths *paths, uint64_t launch)
{
    for (uint32_t i = paths->count; i-- > 0;) {
        if (paths->all[i]->last_visit >= launch)
            forget(paths, i);
    }
}
