#include "tracker/strategy.h"

#include <sys/param.h>

#include "tracker/hash.h"

enum {
    SLOTS_PER_KEY = 8,
    /* A trial has rounds, in which each way has a turn of several visits. The first round warms
     * the ways up, and a turn's first visit pays for the change, so neither is measured. */
    SAMPLES_PER_TURN = 5,
    VISITS_PER_TURN = SAMPLES_PER_TURN + 1,
    TRIAL_ROUNDS = TRIAL_SAMPLES / SAMPLES_PER_TURN + 1,
    VISITS_BEFORE_FIRST_TRIAL = 48,
    SHORTEST_INTERVAL = 1024,
    LONGEST_INTERVAL = 32768,
    MARGIN_PER_MILLE = 15,
    /* The GPU needs about 1.2 us for the smallest kernel. Two limits keep the cuts steady. */
    DENSE_BELOW_NS = 1200,
    SPARSE_ABOVE_NS = 2400,
    /* From a stretch's first operation to its sync. */
    BRIEF_BELOW_NS = 2000000,
    LASTING_ABOVE_NS = 3000000,
    PROMPT_BELOW_NS = 20000000,
    /* In a longer stretch a hand-over costs too little to measure. */
    LONGEST_ON_TRIAL = 512,
};

static uint32_t clamp32(uint64_t value)
{
    return value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
}

/* Until a trial says otherwise. A hand-over costs microseconds at each end of a stretch, which the
 * submitter cannot win back from a few launches, or from a burst that the GPU is behind anyway. */
static enum way likely_way(const struct strategy *strategy, const struct stretch *stretch)
{
    return strategy->has_thread && (stretch->is_short || stretch->is_dense) ? WAY_OWN_GRAPHS
                                                                            : WAY_GRAPHS;
}

/* The stretch before is the best guess for one that is new. */
static struct stretch new_stretch(const struct strategy *strategy, uint64_t key)
{
    const struct stretch *before = strategy->current;

    return (struct stretch){
        .key = key,
        .likely_length = before ? before->likely_length : 0,
        .is_brief = before && before->is_brief,
        .is_dense = before && before->is_dense,
        .best = before ? likely_way(strategy, before) : WAY_GRAPHS,
        .until_trial = VISITS_BEFORE_FIRST_TRIAL,
    };
}

static struct stretch *find_stretch(struct strategy *strategy, uint64_t key)
{
    struct stretch *oldest = &strategy->stretches[key % STRETCH_SLOTS];

    for (uint64_t i = 0; i < SLOTS_PER_KEY; i++) {
        struct stretch *stretch = &strategy->stretches[(key + i) % STRETCH_SLOTS];

        if (stretch->key == key)
            return stretch;
        if (stretch->last_visit < oldest->last_visit)
            oldest = stretch;
    }
    *oldest = new_stretch(strategy, key);
    return oldest;
}

static bool can_use(const struct strategy *strategy, const struct stretch *stretch, enum way way)
{
    if ((way == WAY_THREAD || way == WAY_OWN_GRAPHS) && !strategy->has_thread)
        return false;
    if (way == WAY_FORWARD || way == WAY_THREAD)
        return stretch->is_short;
    return !stretch->is_short ||
           (stretch->expected ? stretch->expected : SHORT_STRETCH) >= strategy->min_graph_length;
}

/* A way that sat out part of the trial has unwritten samples, which count as slow. */
static uint64_t median(uint32_t samples[TRIAL_SAMPLES])
{
    for (int sorted = 1; sorted < TRIAL_SAMPLES; sorted++) {
        uint32_t sample = samples[sorted];
        int at = sorted;

        for (; at > 0 && samples[at - 1] > sample; at--)
            samples[at] = samples[at - 1];
        samples[at] = sample;
    }
    return samples[TRIAL_SAMPLES / 2];
}

static void end_trial(struct stretch *stretch)
{
    enum way holder = stretch->best;
    uint64_t to_beat = median(stretch->samples_ns[holder]) * (1000 - MARGIN_PER_MILLE) / 1000;

    for (enum way way = 0; way < WAY_COUNT; way++) {
        uint64_t time = median(stretch->samples_ns[way]);

        if (time < to_beat) {
            to_beat = time;
            stretch->best = way;
        }
    }
    if (stretch->best != holder || stretch->interval == 0)
        stretch->interval = SHORTEST_INTERVAL;
    else if (stretch->interval < LONGEST_INTERVAL)
        stretch->interval *= 2;
    stretch->until_trial = stretch->interval;
    stretch->trial_visit = 0;
}

/* Returns the way whose turn it is, or WAY_COUNT when the trial is over. */
static enum way continue_trial(struct strategy *strategy, struct stretch *stretch)
{
    if (stretch->trial_visit == 0)
        memset(stretch->samples_ns, 0xff, sizeof stretch->samples_ns);
    while (stretch->trial_visit < TRIAL_ROUNDS * WAY_COUNT * VISITS_PER_TURN) {
        uint32_t visit = stretch->trial_visit % VISITS_PER_TURN;
        uint32_t turn = stretch->trial_visit / VISITS_PER_TURN;
        uint32_t round = turn / WAY_COUNT;
        enum way way = turn % WAY_COUNT;

        stretch->trial_visit++;
        if (!can_use(strategy, stretch, way))
            continue;
        if (round > 0 && visit > 0)
            strategy->sample =
                &stretch->samples_ns[way][(round - 1) * SAMPLES_PER_TURN + visit - 1];
        return way;
    }
    return WAY_COUNT;
}

static enum way choose_way(struct strategy *strategy, struct stretch *stretch)
{
    if (!can_use(strategy, stretch, stretch->best))
        stretch->best = stretch->is_short ? WAY_FORWARD : WAY_GRAPHS;
    if (stretch->until_trial > 0) {
        stretch->until_trial--;
        return stretch->best;
    }

    enum way way = continue_trial(strategy, stretch);

    if (way != WAY_COUNT)
        return way;
    end_trial(stretch);
    return stretch->best;
}

struct plan strategy_begin(struct strategy *strategy, uint64_t first_op)
{
    /* A stretch is timed up to the start of the next, so that all its after-effects count. */
    if (strategy->sample)
        *strategy->sample = clamp32(strategy->clock_ns() - strategy->began_ns);
    strategy->sample = NULL;

    struct stretch *stretch = find_stretch(strategy, hash_mix(strategy->previous, first_op));
    uint32_t length = stretch->likely_length;
    enum way way = stretch->is_brief && length <= LONGEST_ON_TRIAL ? choose_way(strategy, stretch)
                                                                   : WAY_GRAPHS;
    bool tapers = way == WAY_GRAPHS || way == WAY_OWN_GRAPHS;

    stretch->last_visit = ++strategy->visits;
    strategy->current = stretch;
    strategy->first_op = first_op;
    if (strategy->sample || !stretch->is_short)
        strategy->began_ns = strategy->clock_ns();
    return (struct plan){
        .way = way,
        .is_short = stretch->is_short,
        .is_brief = stretch->is_brief,
        .is_prompt = stretch->is_prompt,
        .outgrown_at = 2 * (uint64_t)MAX(MAX(length, stretch->expected), SHORT_STRETCH),
        .cuts.expected = stretch->expected,
        .cuts.taper_start = tapers,
        .cuts.taper_end = tapers && !stretch->is_dense,
    };
}

static void judge_pace(struct stretch *stretch, uint64_t length, uint64_t time_ns)
{
    stretch->is_dense = time_ns / length < (stretch->is_dense ? SPARSE_ABOVE_NS : DENSE_BELOW_NS);
    stretch->is_brief = time_ns < (stretch->is_brief ? LASTING_ABOVE_NS : BRIEF_BELOW_NS);
    stretch->is_prompt = time_ns < PROMPT_BELOW_NS;
}

void strategy_end(struct strategy *strategy, uint64_t length)
{
    struct stretch *stretch = strategy->current;

    if (!stretch->is_short && length >= SHORT_STRETCH)
        judge_pace(stretch, length, strategy->clock_ns() - strategy->began_ns);
    if (length == stretch->last_length)
        stretch->expected = stretch->last_length;
    stretch->is_short =
        length < SHORT_STRETCH && stretch->last_length < SHORT_STRETCH && stretch->last_length > 0;
    stretch->is_brief = stretch->is_brief || stretch->is_short;
    stretch->is_dense = stretch->is_dense && !stretch->is_short;
    stretch->last_length = clamp32(length);
    stretch->likely_length = stretch->last_length;
    if (stretch->interval == 0)
        stretch->best = likely_way(strategy, stretch);
    /* The order of magnitude tells stretches apart, without a new key for every length. */
    strategy->previous = hash_mix(strategy->first_op, (uint64_t)__builtin_clzll(length | 1));
}
