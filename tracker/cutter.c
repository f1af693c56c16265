#include "tracker/cutter.h"

#include "tracker/hash.h"

enum {
    FIRST_BATCH = 8,
    LAST_BATCH = 6,
    PAUSES_TO_CUT = 2,
    CUTS_PER_PROBE = 256,
};

static uint32_t context_of(const struct cutter *cutter)
{
    return (uint32_t)hash_mix(1, cutter->recent);
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint32_t batch_limit(const struct cutter *cutter, uint64_t start,
                            const struct cut_plan *plan)
{
    uint64_t left = plan->expected > start ? plan->expected - start : 0;
    uint64_t limit = cutter->max_length;

    if (plan->taper_start)
        limit = smaller(limit, FIRST_BATCH + start);
    if (plan->taper_end && left > LAST_BATCH)
        limit = smaller(limit, (left + 1) / 2);
    if (limit < cutter->min_length)
        limit = cutter->min_length;
    /* Leave no remainder that is too short for a graph. */
    if (left && left < limit + cutter->min_length)
        limit = left <= cutter->max_length ? left : (left + 1) / 2;
    return (uint32_t)smaller(limit, cutter->max_length);
}

/* The chance of a cut rises from half the longest batch on. With a fixed chance, a short period
 * could hold no cut at all, and be cut by length at each of its rotations in turn. */
static bool content_ends_batch(const struct cutter *cutter, uint32_t context)
{
    uint64_t half = cutter->max_length / 2;
    uint64_t beyond = cutter->length - half;

    if (cutter->length <= half || cutter->length < cutter->min_length)
        return false;
    return (uint64_t)(context >> 16) * half * half < beyond * beyond * 0x8000;
}

/* A pause that recurs at one place becomes a cut: the batch before it need not wait for the
 * deadline, and the batch after it stays whole. */
static bool pause_ends_batch(struct cutter *cutter, uint32_t context)
{
    struct pause *pause = &cutter->pauses[context % CUTTER_PAUSE_SLOTS];

    if (cutter->awaited)
        cutter->awaited->times = 0;
    cutter->awaited = NULL;
    if (pause->context != context || pause->times == 0)
        return false;
    if (pause->times >= PAUSES_TO_CUT && pause->cuts_left > 0) {
        pause->cuts_left--;
        return true;
    }
    cutter->awaited = pause;
    return false;
}

bool cutter_add(struct cutter *cutter, uint64_t identity, uint64_t position,
                const struct cut_plan *plan)
{
    if (cutter->length++ == 0)
        cutter->limit = batch_limit(cutter, position, plan);
    cutter->recent = cutter->recent << 16 | (identity & 0xffff);

    uint32_t context = context_of(cutter);

    if (pause_ends_batch(cutter, context) || cutter->length >= cutter->limit)
        return true;
    if (plan->expected > position && plan->expected - position <= cutter->min_length)
        return false;
    return content_ends_batch(cutter, context);
}

void cutter_note_pause(struct cutter *cutter)
{
    uint32_t context = context_of(cutter);
    struct pause *pause = &cutter->pauses[context % CUTTER_PAUSE_SLOTS];

    if (pause->context != context)
        *pause = (struct pause){.context = context};
    if (pause->times < PAUSES_TO_CUT)
        pause->times++;
    pause->cuts_left = CUTS_PER_PROBE;
    cutter->awaited = NULL;
    cutter->interrupted = true;
}
