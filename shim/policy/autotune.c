#include "shim/policy/autotune.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* A trial has rounds, in which each mode has a turn of several visits. The first round warms
     * the modes up, and a turn's first visit pays for the change, so neither is measured. */
    SAMPLES_PER_TURN = 5,
    VISITS_PER_TURN = SAMPLES_PER_TURN + 1,
    ROUNDS = AUTOTUNE_SAMPLES / SAMPLES_PER_TURN + 1,
    SHORTEST_INTERVAL = 1024,
    LONGEST_INTERVAL = 32768,
    MARGIN_PER_MILLE = 15,
    /* So far behind the leader, a mode is not given more of the program's time. */
    HOPELESS_PER_MILLE = 100,
    VISITS_PER_ROUND = TUNED_MODES * VISITS_PER_TURN,
};

/* A median would jump either way when a slow phase of the program takes half of a trial. A mode
 * that sat out part of the trial has unwritten samples, which count as slow. */
static uint64_t sum_of_faster_half(uint32_t *samples, uint32_t count)
{
    uint64_t sum = 0;

    for (uint32_t sorted = 1; sorted < count; sorted++) {
        uint32_t sample = samples[sorted];
        uint32_t at = sorted;

        for (; at > 0 && samples[at - 1] > sample; at--)
            samples[at] = samples[at - 1];
        samples[at] = sample;
    }
    for (uint32_t i = 0; i < (count + 1) / 2; i++)
        sum += samples[i];
    return sum;
}

static void drop_hopeless_modes(struct autotune *autotune, uint32_t samples_so_far)
{
    uint64_t costs[TUNED_MODES];
    uint64_t least = UINT64_MAX;

    for (enum submit_mode mode = 0; mode < TUNED_MODES; mode++) {
        costs[mode] = sum_of_faster_half(autotune->samples[mode], samples_so_far);
        least = MIN(least, costs[mode]);
    }
    for (enum submit_mode mode = 0; mode < TUNED_MODES; mode++)
        if (mode != autotune->best && costs[mode] > least * (1000 + HOPELESS_PER_MILLE) / 1000)
            autotune->dropped_modes |= MODE_BIT(mode);
}

static void conclude(struct autotune *autotune)
{
    enum submit_mode holder = autotune->best;
    uint64_t to_beat = sum_of_faster_half(autotune->samples[holder], AUTOTUNE_SAMPLES) *
                       (1000 - MARGIN_PER_MILLE) / 1000;

    for (enum submit_mode mode = 0; mode < TUNED_MODES; mode++) {
        uint64_t cost = sum_of_faster_half(autotune->samples[mode], AUTOTUNE_SAMPLES);

        if (cost < to_beat) {
            to_beat = cost;
            autotune->best = mode;
        }
    }
    if (autotune->best != holder || autotune->interval == 0)
        autotune->interval = SHORTEST_INTERVAL;
    else if (autotune->interval < LONGEST_INTERVAL)
        autotune->interval *= 2;
    autotune->until_next = autotune->interval;
    autotune->visit = 0;
    autotune->dropped_modes = 0;
}

enum submit_mode autotune_visit(struct autotune *autotune, unsigned open_modes, uint32_t **sample)
{
    if (autotune->until_next > 0) {
        autotune->until_next--;
        return autotune->best;
    }
    if (autotune->visit == 0)
        memset(autotune->samples, 0xff, sizeof autotune->samples);
    while (autotune->visit < ROUNDS * VISITS_PER_ROUND) {
        uint32_t visit = autotune->visit % VISITS_PER_TURN;
        uint32_t turn = autotune->visit / VISITS_PER_TURN;
        uint32_t round = turn / TUNED_MODES;
        enum submit_mode mode = turn % TUNED_MODES;

        if (round > 1 && autotune->visit % VISITS_PER_ROUND == 0)
            drop_hopeless_modes(autotune, (round - 1) * SAMPLES_PER_TURN);
        autotune->visit++;
        if (!(open_modes & ~autotune->dropped_modes & MODE_BIT(mode)))
            continue;
        if (round > 0 && visit > 0)
            *sample = &autotune->samples[mode][(round - 1) * SAMPLES_PER_TURN + visit - 1];
        return mode;
    }
    conclude(autotune);
    return autotune->best;
}
