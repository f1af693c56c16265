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

/* The sites of another path that this one may stand for: the shared site if it has the same kernel,
 * or else those between its place counted from the start of the step, and counted from its end. */
struct nearby {
    const struct site *first, *end;
    bool has_same_kernel;
};

static struct nearby find_nearby(struct siblings at, const struct path *other)
{
    const struct kernel *kernel = at.path->sites[at.index].kernel;
    const struct site *shared = shared_site(at, other);
    int64_t difference = (int64_t)other->length - at.path->length;
    int64_t first = MAX(at.index + MIN(difference, 0), 0);
    int64_t end = MIN(at.index + MAX(difference, 0) + 1, (int64_t)other->length);

    if (shared && shared->kernel == kernel)
        return (struct nearby){shared, shared + 1, true};
    if (llabs(difference) > MAX_LENGTH_DIFFERENCE || first >= end)
        return (struct nearby){other->sites, other->sites, false};

    struct nearby nearby = {other->sites + first, other->sites + end, false};

    for (const struct site *site = nearby.first; !shared && site < nearby.end; site++)
        nearby.has_same_kernel |= site->kernel == kernel;
    return nearby;
}

/* Under the same kernel a pointer keeps its place. Any other word that points into the tensor may
 * be a narrow member written over a left-over pointer. */
static const struct site_pointer *aligned_in(struct siblings at, const struct path *other,
                                             const struct allocations *allocations,
                                             const struct allocation *block,
                                             struct word_place place)
{
    struct nearby nearby = find_nearby(at, other);
    const struct site_pointer *found = NULL;

    for (const struct site *site = nearby.first; site < nearby.end; site++) {
        for (uint32_t i = 0; i < site->pointer_count; i++) {
            const struct site_pointer *pointer = &site->pointers[i];
            bool is_in_place = site->kernel == at.path->sites[at.index].kernel &&
                               word_order(pointer->place) == word_order(place);

            if ((nearby.has_same_kernel && !is_in_place) ||
                !is_same_tensor(allocations, pointer, block))
                continue;
            if (!pointer->is_aligned)
                return NULL;
            found = pointer;
        }
    }
    return found;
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
