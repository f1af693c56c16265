/* What other paths know of a pointer. */
#include "tracker/steps/siblings.h"

#include <stdlib.h>
#include <sys/param.h>

#include "tracker/memory/blocks.h"

/* Slower kernels may come with a few more launches, or fewer. */
enum {
    MAX_LENGTH_DIFFERENCE = 16
};

static bool begin_alike(const struct path *a, const struct path *b, uint32_t index)
{
    return index < a->length && index < b->length &&
           a->sites[index].hash_before == b->sites[index].hash_before;
}

static bool end_alike(const struct path *a, const struct path *b, uint32_t from_end)
{
    return from_end <= a->length && from_end <= b->length &&
           a->sites[a->length - from_end].hash_after == b->sites[b->length - from_end].hash_after;
}

/* NULL if there is none, or if a branch of the same kernels leaves it in doubt. */
static const struct site *shared_site(struct siblings at, const struct path *other)
{
    uint32_t from_end = at.path->length - at.index;

    if (begin_alike(at.path, other, at.index))
        return end_alike(at.path, other, other->length - at.index) ? NULL : &other->sites[at.index];
    if (end_alike(at.path, other, from_end) &&
        !begin_alike(at.path, other, other->length - from_end))
        return &other->sites[other->length - from_end];
    return NULL;
}

static const struct site_pointer *counterpart(struct siblings at, const struct path *other,
                                              struct word_place place)
{
    const struct site *site = shared_site(at, other);
    const struct site_pointer *pointer = site ? site_pointer_at(site, place) : NULL;

    return pointer && !pointer->is_non_pointer ? pointer : NULL;
}

uint64_t siblings_confirmations(struct siblings at, const struct site_pointer *known)
{
    uint64_t visits = 0;

    for (uint32_t i = 0; i < at.paths->count; i++) {
        const struct path *path = at.paths->all[i];
        const struct site_pointer *other = counterpart(at, path, known->place);

        if (other && other->origin == known->origin &&
            (path->visits > 1 || path->last_visit > at.path->last_visit))
            visits += path->visits;
    }
    return visits;
}

const struct site_pointer *siblings_aligned(struct siblings at, const struct past_pointer *now)
{
    for (uint32_t i = 0; i < at.paths->count; i++) {
        const struct path *path = at.paths->all[i];
        const struct site_pointer *other = counterpart(at, path, now->place);

        if (other && other->is_aligned && other->generation == now->generation &&
            (other->is_settled || path->visits >= path->warm_visits))
            return other;
    }
    return NULL;
}

/* A tensor that is made anew in each step is known by the line that allocates it. */
static bool is_same_tensor(const struct allocations *allocations, const struct site_pointer *other,
                           const struct allocation *block)
{
    const struct allocation *then = blocks_recall(allocations, other->address, other->generation);

    return then && !other->is_non_pointer &&
           (then == block || (block->allocated.backtrace &&
                              then->allocated.backtrace == block->allocated.backtrace));
}

/* Looks between the site's place counted from the start of the step, and counted from its end. */
static const struct site_pointer *aligned_nearby(struct siblings at, const struct path *other,
                                                 const struct allocations *allocations,
                                                 const struct allocation *block)
{
    int64_t difference = (int64_t)other->length - at.path->length;
    int64_t last = MIN(at.index + MAX(difference, 0), (int64_t)other->length - 1);
    const struct site_pointer *found = NULL;

    if (llabs(difference) > MAX_LENGTH_DIFFERENCE)
        return NULL;
    for (int64_t index = MAX(at.index + MIN(difference, 0), 0); index <= last; index++) {
        const struct site *site = &other->sites[index];

        for (uint32_t i = 0; i < site->pointer_count; i++) {
            if (!is_same_tensor(allocations, &site->pointers[i], block))
                continue;
            if (!site->pointers[i].is_aligned)
                return NULL;
            found = &site->pointers[i];
        }
    }
    return found;
}

/* Under the same kernel a pointer keeps its place. Any other word that points into the tensor may
 * be a narrow member written over a left-over pointer. */
static const struct site_pointer *aligned_in(struct siblings at, const struct path *other,
                                             const struct allocations *allocations,
                                             const struct allocation *block,
                                             struct word_place place)
{
    const struct site *site = shared_site(at, other);

    if (!site || site->kernel != at.path->sites[at.index].kernel)
        return aligned_nearby(at, other, allocations, block);

    const struct site_pointer *same = site_pointer_at(site, place);

    return same && same->is_aligned && is_same_tensor(allocations, same, block) ? same : NULL;
}

const struct site_pointer *siblings_aligned_block(struct siblings at,
                                                  const struct allocations *allocations,
                                                  const struct past_pointer *now)
{
    const struct allocation *block = blocks_recall(allocations, now->address, now->generation);
    const struct site_pointer *found = NULL;

    if (!block || block->kind != ALLOCATION_BLOCK)
        return NULL;
    for (uint32_t i = 0; !found && i < at.paths->count; i++) {
        const struct path *path = at.paths->all[i];

        if (path != at.path && path->visits >= path->warm_visits)
            found = aligned_in(at, path, allocations, block, now->place);
    }
    return found;
}
