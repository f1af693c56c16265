/* Learns which pointers of a path are static, and finds those that break the pattern.
 *
 * The order matters: alignment is judged first, and a misaligned pointer leaves the static set
 * before any address is compared. Otherwise an input that had to be re-aligned would be blamed
 * for having moved.
 */
#include "tracker/steps/pointers.h"

#include "tracker/memory/blocks.h"
#include "tracker/steps/siblings.h"
#include "util/hash.h"

/* A caching allocator takes some steps to settle. Warm-up goes on while pointers are still turning
 * out to be dynamic, up to this many times its length. */
enum {
    MAX_WARMUP_FACTOR = 4
};

/* One launch at its site. */
struct site_visit {
    const struct visit *visit;
    uint32_t index;
    uint64_t number;
    const struct past_launch *launch;
};

static const struct past_pointer *pointer_at(const struct site_visit *at, uint32_t index)
{
    return history_pointer(at->visit->history, at->launch, index);
}

static bool is_aligned(const struct site_visit *at, uint64_t address)
{
    return address % at->visit->rules.alignment == 0;
}

/* Padding often holds a left-over copy of a real argument, which is not worth a second finding. */
static bool is_alias(const struct site_visit *at, const struct past_pointer *pointer)
{
    for (uint32_t i = 0; !pointer->place.whole && i < at->launch->pointer_count; i++) {
        const struct past_pointer *other = pointer_at(at, i);

        if (other->address == pointer->address &&
            (other->place.whole || word_order(other->place) < word_order(pointer->place)))
            return true;
    }
    return false;
}

/* A narrow member written over such a copy leaves an odd address in the same tensor. */
static bool may_be_overwritten_alias(const struct site_visit *at,
                                     const struct past_pointer *pointer)
{
    for (uint32_t i = 0; !pointer->place.whole && i < at->launch->pointer_count; i++) {
        const struct past_pointer *other = pointer_at(at, i);

        if (other->generation == pointer->generation && is_aligned(at, other->address))
            return true;
    }
    return false;
}

static struct siblings siblings_of(const struct site_visit *at)
{
    return (struct siblings){at->visit->paths, at->visit->path, at->index};
}

static struct site_pointer initial_state(const struct site_visit *at,
                                         const struct past_pointer *now)
{
    bool aligned = is_aligned(at, now->address);
    const struct site_pointer *sibling = aligned ? NULL : siblings_aligned(siblings_of(at), now);

    if (!aligned && !sibling && !may_be_overwritten_alias(at, now))
        sibling = siblings_aligned_block(siblings_of(at), at->visit->allocations, now);
    if (sibling) {
        struct site_pointer inherited = *sibling;

        inherited.place = now->place;
        inherited.is_alias = is_alias(at, now);
        inherited.is_settled = true;
        return inherited;
    }
    return (struct site_pointer){
        .address = now->address,
        .generation = now->generation,
        .origin = now->address,
        .place = now->place,
        .is_static = aligned,
        .is_aligned = aligned,
        .is_alias = is_alias(at, now),
    };
}

static void record(const struct site_visit *at, struct site *site)
{
    uint32_t reuse = at->launch->reuse;

    site->original = reuse > 0 && reuse <= at->index ? (site - reuse)->original : at->index;
    for (uint32_t i = 0; i < at->launch->pointer_count; i++) {
        const struct past_pointer *now = pointer_at(at, i);

        if (now->live)
            site->pointers[site->pointer_count++] = initial_state(at, now);
    }
}

static bool has_origin(const struct site *site, const struct site_pointer *like)
{
    const struct site_pointer *pointer = site_pointer_at(site, like->place);

    return pointer && pointer->origin == like->origin;
}

/* A pointer is known by where it used to be, and by how many different launches of its kernel had
 * it earlier in the step. Neither a branch nor the way that steps are cut changes that. */
static uint64_t name_of(const struct site_visit *at, struct site_pointer *known)
{
    const struct site *sites = at->visit->path->sites;
    uint64_t earlier = 0;

    if (known->name != 0)
        return known->name;
    for (uint32_t i = 0; i < sites[at->index].original; i++)
        earlier += sites[i].kernel == at->launch->kernel && sites[i].original == i &&
                   has_origin(&sites[i], known);
    known->name = hash_mix(hash_mix(1, known->origin), earlier);
    return known->name;
}

static bool launch_had(const struct site_visit *at, uint64_t number, struct word_place place,
                       uint64_t address)
{
    const struct launch_history *history = at->visit->history;
    const struct past_launch *launch = history_at(history, number);

    if (number < history->oldest || number >= history->count ||
        launch->kernel != at->launch->kernel)
        return false;
    for (uint32_t i = 0; i < launch->pointer_count; i++) {
        const struct past_pointer *pointer = history_pointer(history, launch, i);

        if (word_order(pointer->place) == word_order(place))
            return pointer->address == address;
    }
    return false;
}

/* Whether a longer loop makes this same move each time round, as an epoch might. */
static bool is_periodic_move(const struct site_visit *at, const struct site_pointer *known,
                             const struct past_pointer *now)
{
    const struct loops *loops = at->visit->loops;
    uint64_t before = at->visit->path->last_visit + at->index;

    for (const struct loop *loop = loops->all; loop < loops->all + loops->count; loop++) {
        if (loop->period > at->number - before &&
            launch_had(at, before + loop->period, now->place, known->address) &&
            launch_had(at, at->number + loop->period, now->place, now->address))
            return true;
    }
    return false;
}

/* Whether the kernel had this address just before the path's last visit, though not on this path.
 * Then the path has met only one of two ping-pong buffers, by chance. */
static bool was_alternating(const struct site_visit *at, const struct past_pointer *now)
{
    const struct path *path = at->visit->path;
    struct site_pointer wanted = {.origin = now->address, .place = now->place};
    bool was_seen = false;

    for (uint64_t back = 1; back <= 2 * (uint64_t)path->length && back <= path->last_visit; back++)
        was_seen = was_seen || launch_had(at, path->last_visit - back, now->place, now->address);
    for (uint32_t i = 0; was_seen && i < path->length; i++) {
        if (path->sites[i].kernel == at->launch->kernel && has_origin(&path->sites[i], &wanted))
            return false;
    }
    return was_seen;
}

/* A step is judged after it has ended, so a free may have come since. */
static struct pointer_state state_at_launch(const struct site_visit *at, uint64_t address,
                                            uint64_t generation)
{
    const struct allocation *found = blocks_recall(at->visit->allocations, address, generation);
    struct pointer_state state = {.address = address};

    if (found)
        state.allocation = *found;
    if (state.allocation.freed.launch > at->number) {
        state.allocation.live = true;
        state.allocation.freed = (struct moment){0};
    }
    return state;
}

static enum cause cause_of(const struct site_visit *at, const struct site_pointer *known,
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

static void report(const struct site_visit *at, struct site_pointer *known,
                   const struct past_pointer *now)
{
    const struct visit *visit = at->visit;
    struct mismatch mismatch = {
        .kernel = at->launch->kernel,
        .place = now->place,
        .step = visit->step->number,
        .site = at->index,
        .name = name_of(at, known),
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

static void check(const struct site_visit *at, struct site_pointer *known,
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

static void learn(const struct site_visit *at, struct site_pointer *known,
                  const struct past_pointer *now)
{
    struct path *path = at->visit->path;
    uint64_t warmup = at->visit->rules.warmup;

    if (known->is_static && path->visits < (MAX_WARMUP_FACTOR - 1) * warmup)
        path->warm_visits = path->visits + 1 + warmup;
    known->address = now->address;
    known->generation = now->generation;
    known->origin = 0;
    known->is_static = false;
    known->is_aligned = known->is_aligned && is_aligned(at, now->address);
}

/* Whether a change is still to be learned from, rather than reported. */
static bool is_still_learning(const struct site_visit *at, struct site_pointer *known,
                              const struct past_pointer *now)
{
    const struct path *path = at->visit->path;

    if (known->is_settled)
        return false;
    if (!known->is_static)
        return path->visits < path->warm_visits;
    known->is_settled =
        path->visits + siblings_confirmations(siblings_of(at), known) >= path->warm_visits &&
        (now->address == known->address || !now->live ||
         !(is_periodic_move(at, known, now) || was_alternating(at, now)));
    return !known->is_settled;
}

static void compare(const struct site_visit *at, struct site *site)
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
            known->is_non_pointer = !known->place.whole;
        } else if (!is_unchanged(known, now) && !known->is_non_pointer) {
            (is_still_learning(at, known, now) ? learn : check)(at, known, now);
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
        struct site_visit at = {visit, i, number, history_at(visit->history, number)};
        struct site *site = &path->sites[i];

        if (path->visits == 0) {
            site->pointers = room;
            record(&at, site);
            room += site->pointer_count;
        }
        compare(&at, site);
    }
    path->visits++;
    path->last_visit = visit->step->launches.start;
}
