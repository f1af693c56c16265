#include "shim/policy/intervals.h"

#include <sys/param.h>

#include "util/hash.h"

enum {
    SLOTS_PER_KEY = 8,
    VISITS_BEFORE_FIRST_TRIAL = 48,
    /* The GPU needs about 1.2 us for the smallest kernel. Two limits keep the cuts steady. */
    DENSE_BELOW_NS = 1200,
    SPARSE_ABOVE_NS = 2400,
    /* From a stretch's first operation to its sync. */
    BRIEF_BELOW_NS = 2000000,
    LASTING_ABOVE_NS = 3000000,
    PROMPT_BELOW_NS = 20000000,
    /* In a longer stretch a hand-over costs too little to measure. */
    LONGEST_ON_TRIAL = 512,
    /* A visit of the expected length takes one point off. */
    SURPRISE_SCORE = 2,
    IRREGULAR_SCORE = 4 * SURPRISE_SCORE,
};

/* Until a trial says otherwise. A hand-over costs microseconds at each end of a stretch, which the
 * worker cannot win back from a few launches, or from a burst that the GPU is behind anyway. */
static enum submit_mode likely_way(const struct strategy *strategy, const struct stretch *stretch)
{
    return strategy->has_thread && (stretch->is_short || stretch->is_dense) ? SUBMIT_OWN_GRAPHS
                                                                            : SUBMIT_GRAPHS;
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
        .trial.best = before ? likely_way(strategy, before) : SUBMIT_GRAPHS,
        .trial.until_next = VISITS_BEFORE_FIRST_TRIAL,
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

static unsigned open_ways(const struct strategy *strategy, const struct stretch *stretch)
{
    uint32_t length = stretch->expected ? stretch->expected : SHORT_STRETCH;
    unsigned ways = 0;

    if (stretch->is_short)
        ways |= SUBMIT_BIT(SUBMIT_FORWARD) | SUBMIT_BIT(SUBMIT_THREAD);
    if (!stretch->is_short || length >= strategy->min_graph_length)
        ways |= SUBMIT_BIT(SUBMIT_GRAPHS) | SUBMIT_BIT(SUBMIT_OWN_GRAPHS) |
                SUBMIT_BIT(SUBMIT_ONE_GRAPH);
    return strategy->has_thread
               ? ways
               : ways & ~(SUBMIT_BIT(SUBMIT_THREAD) | SUBMIT_BIT(SUBMIT_OWN_GRAPHS));
}

static enum submit_mode choose_way(struct strategy *strategy, struct stretch *stretch)
{
    unsigned ways = open_ways(strategy, stretch);

    if (!(ways & SUBMIT_BIT(stretch->trial.best)))
        stretch->trial.best = stretch->is_short ? SUBMIT_FORWARD : SUBMIT_GRAPHS;
    return trial_visit(&stretch->trial, ways, &strategy->sample);
}

struct plan strategy_begin(struct strategy *strategy, uint64_t first_op)
{
    /* A stretch is timed up to the start of the next, so that all its after-effects count. */
    if (strategy->sample)
        *strategy->sample = trial_clamp(strategy->clock_ns() - strategy->began_ns);
    strategy->sample = NULL;

    struct stretch *stretch = find_stretch(strategy, hash_mix(strategy->previous, first_op));
    uint32_t length = stretch->likely_length;
    enum submit_mode way = stretch->is_brief && length <= LONGEST_ON_TRIAL
                               ? choose_way(strategy, stretch)
                               : SUBMIT_GRAPHS;
    bool ramps = way == SUBMIT_GRAPHS || way == SUBMIT_OWN_GRAPHS;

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
        .cuts.ramp_start = ramps,
        .cuts.ramp_end = ramps && !stretch->is_dense,
        /* A ramp cuts by position, so each length of a stretch needs its own graphs for it. */
        .cuts.gently = !stretch->is_brief && !stretch->is_irregular,
    };
}

static void judge_length(struct stretch *stretch, uint64_t length)
{
    if (length == stretch->last_length)
        stretch->expected = stretch->last_length;
    if (length != stretch->expected)
        stretch->surprises = (uint8_t)MIN(stretch->surprises + SURPRISE_SCORE, IRREGULAR_SCORE);
    else if (stretch->surprises > 0)
        stretch->surprises--;
    stretch->is_irregular = stretch->surprises >= (stretch->is_irregular ? 1 : IRREGULAR_SCORE);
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
    judge_length(stretch, length);
    stretch->is_short =
        length < SHORT_STRETCH && stretch->last_length < SHORT_STRETCH && stretch->last_length > 0;
    stretch->is_brief = stretch->is_brief || stretch->is_short;
    stretch->is_dense = stretch->is_dense && !stretch->is_short;
    stretch->last_length = trial_clamp(length);
    stretch->likely_length = stretch->last_length;
    if (trial_is_yet_to_begin(&stretch->trial))
        stretch->trial.best = likely_way(strategy, stretch);
    /* The order of magnitude tells stretches apart, without a new key for every length. */
    strategy->previous = hash_mix(strategy->first_op, (uint64_t)__builtin_clzll(length | 1));
}
