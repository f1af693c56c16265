/* Learns which pointers of a path are static, and finds those that break the pattern.
 *
 * The order matters: alignment is judged first, and a misaligned pointer leaves the static set
 * before any address is compared. Otherwise an input that had to be re-aligned would be blamed
 * for having moved.
 */
#include "tracker/pointers.h"

/* A caching allocator takes some steps to settle. Warm-up goes on while pointers are still turning
 * out to be dynamic, up to this many times its length. */
enum {
    MAX_WARMUP_FACTOR = 4
};

/* One launch at its site. */
struct passage {
    const struct visit *visit;
    uint32_t index;
    uint64_t number;
    const struct past_launch *launch;
};

static const struct past_pointer *pointer_at(const struct passage *at, uint32_t index)
{
    return history_pointer(at->visit->history, at->launch, index);
}

static bool is_aligned(const struct passage *at, uint64_t address)
{
    return address % at->visit->rules.alignment == 0;
}

/* Padding often holds a left-over copy of a real argument, which is not worth a second finding. */
static bool is_alias(const struct passage *at, const struct past_pointer *pointer)
{
    for (uint32_t i = 0; !pointer->place.whole && i < at->launch->pointer_count; i++) {
        const struct past_pointer *other = pointer_at(at, i);

        if (other->address == pointer->address &&
            (other->place.whole || word_order(other->place) < word_order(pointer->place)))
            return true;
    }
    return false;
}

static void record(const struct passage *at, struct site *site)
{
    for (uint32_t i = 0; i < at->launch->pointer_count; i++) {
        const struct past_pointer *now = pointer_at(at, i);

        if (!now->live)
            continue;
        site->pointers[site->pointer_count++] = (struct site_pointer){
            .address = now->address,
            .generation = now->generation,
            .place = now->place,
            .is_static = is_aligned(at, now->address),
            .is_aligned = is_aligned(at, now->address),
            .is_alias = is_alias(at, now),
        };
    }
}

static uint32_t occurrence(struct path *path, uint32_t index)
{
    struct site *site = &path->sites[index];

    if (site->occurrence == 0) {
        for (uint32_t i = 0; i <= index; i++)
            site->occurrence += path->sites[i].kernel == site->kernel;
    }
    return site->occurrence;
}

/* A step is judged after it has ended, so a free may have come since. */
static struct pointer_state state_at_launch(const struct passage *at, uint64_t address,
                                            uint64_t generation)
{
    const struct allocation *found =
        allocations_recall(at->visit->allocations, address, generation);
    struct pointer_state state = {.address = address};

    if (found)
        state.allocation = *found;
    if (state.allocation.freed.launch > at->number) {
        state.allocation.live = true;
        state.allocation.freed = (struct moment){0};
    }
    return state;
}

static enum cause cause_of(const struct passage *at, const struct site_pointer *known,
                           const struct past_pointer *now, const struct allocation *old)
{
    if (known->is_aligned && !is_aligned(at, now->address))
        return CAUSE_MISALIGNED;
    if (!now->live)
        return CAUSE_FREED;
    if (now->address == known->address)
        return CAUSE_REALLOCATED;
    return old->live ? CAUSE_MOVED : CAUSE_FREED;
}

static void report(const struct passage *at, const struct site_pointer *known,
                   const struct past_pointer *now)
{
    const struct visit *visit = at->visit;
    struct mismatch mismatch = {
        .kernel = at->launch->kernel,
        .place = now->place,
        .step = visit->step->number,
        .site = at->index,
        .occurrence = occurrence(visit->path, at->index),
        .old = state_at_launch(at, known->address, known->generation),
        .new = state_at_launch(at, now->address, now->generation),
        .copied = now->copied,
    };

    mismatch.cause = cause_of(at, known, now, &mismatch.old.allocation);
    /* Part of a step may be something else altogether, such as one last evaluation. */
    if (visit->length < visit->path->length && mismatch.cause != CAUSE_MISALIGNED && now->live)
        return;
    if (!known->is_alias || !is_alias(at, now))
        visit->on_mismatch(visit->context, &mismatch);
}

static bool is_unchanged(const struct site_pointer *known, const struct past_pointer *now)
{
    return now->address == known->address && now->generation == known->generation && now->live;
}

static void check(const struct passage *at, struct site_pointer *known,
                  const struct past_pointer *now)
{
    bool misaligned = known->is_aligned && !is_aligned(at, now->address);

    if (misaligned || !now->live || known->is_static)
        report(at, known, now);
    if (misaligned) {
        known->is_static = false;
    } else if (now->live) {
        known->address = now->address;
        known->generation = now->generation;
    }
}

static void learn(const struct passage *at, struct site_pointer *known,
                  const struct past_pointer *now)
{
    struct path *path = at->visit->path;
    uint64_t warmup = at->visit->rules.warmup;

    if (known->is_static && path->visits < (MAX_WARMUP_FACTOR - 1) * warmup)
        path->warm_visits = path->visits + 1 + warmup;
    known->address = now->address;
    known->generation = now->generation;
    known->is_static = false;
    known->is_aligned = known->is_aligned && is_aligned(at, now->address);
}

static void compare(const struct passage *at, struct site *site, bool warming_up)
{
    uint32_t next = 0;

    for (uint32_t i = 0; i < site->pointer_count; i++) {
        struct site_pointer *known = &site->pointers[i];

        while (next < at->launch->pointer_count &&
               word_order(pointer_at(at, next)->place) < word_order(known->place))
            next++;
        const struct past_pointer *now = pointer_at(at, next);

        if (next == at->launch->pointer_count ||
            word_order(now->place) != word_order(known->place)) {
            known->is_static = false;
            known->is_junk = !known->place.whole;
        } else if (!is_unchanged(known, now) && !known->is_junk) {
            (warming_up ? learn : check)(at, known, now);
        }
    }
}

void pointers_visit(const struct visit *visit)
{
    struct path *path = visit->path;
    struct site_pointer *room = path->pointers;

    if (path->visits == 0)
        path->warm_visits = 1 + (uint64_t)visit->rules.warmup;
    for (uint32_t i = 0; i < visit->length; i++) {
        uint64_t number = visit->step->launches.start + i;
        struct passage at = {visit, i, number, history_at(visit->history, number)};
        struct site *site = &path->sites[i];

        if (path->visits > 0) {
            compare(&at, site, path->visits < path->warm_visits);
            continue;
        }
        site->pointers = room;
        record(&at, site);
        room += site->pointer_count;
    }
    path->visits++;
    path->last_visit = visit->step->launches.start;
}
