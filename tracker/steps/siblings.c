/* What other paths know of a pointer. */
#include "tracker/steps/siblings.h"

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
