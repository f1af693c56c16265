#include "shim/policy/batcher.h"

#include <sys/param.h>

#include "util/hash.h"
#include "util/inlining.h"

enum {
    FIRST_BATCH = 8,
    STEEP_RAMP = 3,
    /* Batches of a quarter of the way to the nearer end cost no time, unless the GPU's pace is
     * within a quarter of the program's. */
    GENTLE_SHARE = 4,
    SHORTEST_GENTLE_BATCH = 4,
    LAST_BATCH = 6,
    /* The GPU loses about as long between two graphs as it needs for so many tiny kernels. */
    NODES_PER_GAP = 2,
    ONE_ANCHOR_IN = 256,
    /* A pause scores, and a pass with none takes one point off. So a place becomes a cut if the
     * program pauses there about one time in five, or more. */
    PAUSE_SCORE = 4,
    SCORE_TO_CUT = 2 * PAUSE_SCORE,
    HIGHEST_SCORE = 3 * PAUSE_SCORE,
    CUTS_PER_PROBE = 128,
    /* An overdue batch loses its graph, whereas halved ones cost only a few more graph launches. */
    TIMELY_BATCHES_TO_FORGIVE = 32,
    /* Each change of the longest batch makes new shapes, so it is seldom tried. */
    TIMELY_BATCHES_TO_GROW = 4096,
};

static struct pause *pause_slot(struct batcher *batcher, uint32_t *context)
{
    *context = (uint32_t)hash_mix(1, batcher->history);
    return &batcher->pauses[*context % BATCHER_PAUSE_SLOTS];
}

static uint64_t limit_after_start(uint64_t done, const struct cut_plan *plan)
{
    if (plan->steeply)
        return FIRST_BATCH + STEEP_RAMP * done;
    return FIRST_BATCH + (plan->gently ? done / GENTLE_SHARE : done);
}

/* The cuts lie at fixed distances from the end, so intervals that end alike share these graphs. */
static uint64_t last_gentle_cut_within(uint64_t left, uint64_t max_length)
{
    uint64_t cut = 0;

    for (uint64_t length = SHORTEST_GENTLE_BATCH; cut + length < left && length < max_length;
         length = MAX(cut / (GENTLE_SHARE - 1), SHORTEST_GENTLE_BATCH))
        cut += length;
    return cut;
}

static uint64_t limit_before_end(uint64_t left, uint64_t max_length, const struct cut_plan *plan)
{
    if (plan->gently && left > SHORTEST_GENTLE_BATCH)
        return left - last_gentle_cut_within(left, max_length);
    return (left + 1) / 2;
}

/* A GPU that keeps the program's pace ends late by the longest batch, and by a gap for each batch.
 * Their sum is least at this length. */
static uint64_t limit_at_even_pace(uint64_t limit, uint64_t expected)
{
    while (limit > FIRST_BATCH && limit * limit > NODES_PER_GAP * expected)
        limit--;
    return limit;
}

static uint32_t batch_limit(const struct batcher *batcher, uint64_t start,
                            const struct cut_plan *plan)
{
    uint64_t left = plan->expected > start ? plan->expected - start : 0;
    uint64_t limit = batcher->max_length;

    if (plan->ramp_start)
        limit = MIN(limit, limit_after_start(start, plan));
    if (plan->ramp_end && left > (plan->finely ? 1 : LAST_BATCH))
        limit = MIN(limit, limit_before_end(left, batcher->max_length, plan));
    if (plan->gently && !plan->ramp_end && left > 0)
        limit = limit_at_even_pace(limit, plan->expected);
    /* The GPU is behind, and would lose more between two graphs than by waiting for one. */
    if (plan->ramp_start && !plan->ramp_end && left > 0 && left <= limit + limit / 2)
        limit = left;
    if (limit < batcher->min_length)
        limit = batcher->min_length;
    /* Leave no remainder that is too short for a graph. */
    if (left && left < limit + batcher->min_length)
        limit = left <= batcher->max_length ? left : (left + 1) / 2;
    return (uint32_t)MIN(limit, batcher->max_length);
}

/* A rare anchor ends almost any batch, which brings two runs that were cut apart back together.
 * In a short loop the same anchor comes round at once, and must not keep the batches short. */
static bool anchor_ends_batch(struct batcher *batcher, uint64_t hash)
{
    if (LIKELY(hash % ONE_ANCHOR_IN != 0))
        return false;

    bool is_fresh = batcher->seen - batcher->last_anchor > batcher->max_length;

    batcher->last_anchor = batcher->seen;
    return is_fresh && batcher->length >= batcher->min_length;
}

/* The chance of a cut rises from half the longest batch on. With a fixed chance, a short period
 * could hold no cut at all, and be cut by length at each of its rotations in turn. */
static bool content_ends_batch(const struct batcher *batcher, uint64_t hash)
{
    uint64_t half = batcher->max_length / 2;
    uint64_t beyond = batcher->length - half;

    if (batcher->length <= half || UNLIKELY(batcher->length < batcher->min_length))
        return false;
    return (hash >> 48) * half * half < beyond * beyond * 0x8000;
}

/* A pause that recurs at one place becomes a cut: the batch before it need not wait for the
 * deadline, and the batch after it stays whole. */
static bool pause_ends_batch(struct batcher *batcher)
{
    uint32_t context;
    struct pause *pause = pause_slot(batcher, &context);

    if (UNLIKELY(batcher->awaited))
        batcher->awaited->score--;
    batcher->awaited = NULL;
    if (LIKELY(pause->context != context || pause->score == 0))
        return false;
    if (pause->score >= SCORE_TO_CUT && pause->cuts_left > 0) {
        pause->cuts_left--;
        return true;
    }
    batcher->awaited = pause;
    return false;
}

bool batcher_add(struct batcher *batcher, uint64_t identity, uint64_t position,
                 const struct cut_plan *plan)
{
    if (UNLIKELY(batcher->length++ == 0))
        batcher->limit = batch_limit(batcher, position, plan);
    batcher->recent = batcher->recent << 16 | (identity & 0xffff);
    batcher->history = (batcher->history << 1) + identity;
    batcher->seen++;

    uint64_t hash = hash_mix(1, batcher->recent);
    bool is_anchor = anchor_ends_batch(batcher, hash);
    bool is_pause = pause_ends_batch(batcher);

    batcher->is_before_pause = is_pause || position + 1 == plan->expected;
    if (UNLIKELY(is_pause || batcher->length >= batcher->limit ||
                 batcher->length + batcher->carried >= batcher->max_length))
        return true;
    if (UNLIKELY(plan->expected > position && plan->expected - position <= batcher->min_length))
        return false;
    return is_anchor || content_ends_batch(batcher, hash);
}

void batcher_note_pause(struct batcher *batcher)
{
    uint32_t context;
    struct pause *pause = pause_slot(batcher, &context);

    batcher->awaited = NULL;
    batcher->interrupted = true;
    /* A chance pause only wears down a cut that shares its slot. */
    if (pause->context != context && pause->score >= SCORE_TO_CUT) {
        pause->score--;
        return;
    }
    if (pause->context != context)
        *pause = (struct pause){.context = context};
    pause->score = (uint16_t)MIN(pause->score + PAUSE_SCORE, HIGHEST_SCORE);
    pause->cuts_left = CUTS_PER_PROBE;
}

void batcher_note_overdue(struct batcher *batcher)
{
    bool is_again = batcher->interrupted;

    batcher->awaited = NULL;
    batcher->interrupted = true;
    if (is_again)
        return;
    if (batcher->until_forgiven == 0) {
        batcher->overdue_length = batcher->length;
        batcher->until_forgiven = TIMELY_BATCHES_TO_FORGIVE;
        return;
    }
    batcher->until_forgiven = 0;
    batcher->timely_batches = 0;
    if (batcher->halvings == 0)
        batcher->full_length = batcher->max_length;
    if (batcher->max_length / 2 >= MAX(batcher->min_length, FIRST_BATCH))
        batcher->max_length = batcher->full_length >> ++batcher->halvings;
}

void batcher_note_end(struct batcher *batcher)
{
    if (batcher->interrupted)
        return;
    if (batcher->until_forgiven > 0 && batcher->length >= batcher->overdue_length)
        batcher->until_forgiven--;
    if (batcher->halvings > 0 && ++batcher->timely_batches == TIMELY_BATCHES_TO_GROW) {
        batcher->timely_batches = 0;
        batcher->max_length = batcher->full_length >> --batcher->halvings;
    }
}
