#include "shim/policy/autotune.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* A trial has rounds, in which each way has a turn of several visits. The first round warms
     * the ways up, and a turn's first visit pays for the change, so neither is measured. */
    SAMPLES_PER_TURN = 5,
    VISITS_PER_TURN = SAMPLES_PER_TURN + 1,
    ROUNDS = TRIAL_SAMPLES / SAMPLES_PER_TURN + 1,
    SHORTEST_INTERVAL = 1024,
    LONGEST_INTERVAL = 32768,
    MARGIN_PER_MILLE = 15,
    /* So far behind the leader, a way is not given more of the program's time. */
    HOPELESS_PER_MILLE = 100,
    VISITS_PER_ROUND = SUBMIT_COUNT * VISITS_PER_TURN,
};

/* A way that sat out part of the trial has unwritten samples, which count as slow. */
static uint64_t median(uint32_t *samples, uint32_t count)
{
    for (uint32_t sorted = 1; sorted < count; sorted++) {
        uint32_t sample = samples[sorted];
        uint32_t at = sorted;

        for (; at > 0 && samples[at - 1] > sample; at--)
            samples[at] = samples[at - 1];
        samples[at] = sample;
    }
    return samples[count / 2];
}

static void drop_hopeless_ways(struct trial *trial, uint32_t samples_so_far)
{
    uint64_t costs[SUBMIT_COUNT];
    uint64_t least = UINT32_MAX;

    for (enum submit_mode way = 0; way < SUBMIT_COUNT; way++) {
        costs[way] = median(trial->samples[way], samples_so_far);
        least = MIN(least, costs[way]);
    }
    for (enum submit_mode way = 0; way < SUBMIT_COUNT; way++)
        if (way != trial->best && costs[way] > least * (1000 + HOPELESS_PER_MILLE) / 1000)
            trial->dropped_ways |= SUBMIT_BIT(way);
}

static void conclude(struct trial *trial)
{
    enum submit_mode holder = trial->best;
    uint64_t to_beat =
        median(trial->samples[holder], TRIAL_SAMPLES) * (1000 - MARGIN_PER_MILLE) / 1000;

    for (enum submit_mode way = 0; way < SUBMIT_COUNT; way++) {
        uint64_t cost = median(trial->samples[way], TRIAL_SAMPLES);

        if (cost < to_beat) {
            to_beat = cost;
            trial->best = way;
        }
    }
    if (trial->best != holder || trial->interval == 0)
        trial->interval = SHORTEST_INTERVAL;
    else if (trial->interval < LONGEST_INTERVAL)
        trial->interval *= 2;
    trial->until_next = trial->interval;
    trial->visit = 0;
    trial->dropped_ways = 0;
}

enum submit_mode trial_visit(struct trial *trial, unsigned open_ways, uint32_t **sample)
{
    if (trial->until_next > 0) {
        trial->until_next--;
        return trial->best;
    }
    if (trial->visit == 0)
        memset(trial->samples, 0xff, sizeof trial->samples);
    while (trial->visit < ROUNDS * VISITS_PER_ROUND) {
        uint32_t visit = trial->visit % VISITS_PER_TURN;
        uint32_t turn = trial->visit / VISITS_PER_TURN;
        uint32_t round = turn / SUBMIT_COUNT;
        enum submit_mode way = turn % SUBMIT_COUNT;

        if (round > 1 && trial->visit % VISITS_PER_ROUND == 0)
            drop_hopeless_ways(trial, (round - 1) * SAMPLES_PER_TURN);
        trial->visit++;
        if (!(open_ways & ~trial->dropped_ways & SUBMIT_BIT(way)))
            continue;
        if (round > 0 && visit > 0)
            *sample = &trial->samples[way][(round - 1) * SAMPLES_PER_TURN + visit - 1];
        return way;
    }
    conclude(trial);
    return trial->best;
}
