#include "shim/policy/intervals.h"

#include <sys/param.h>

#include "util/hash.h"

enum {
    SLOTS_PER_KEY = 8,
    VISITS_BEFORE_FIRST_TRIAL = 48,
    /* The GPU needs about 1.2 us for the smallest kernel. Two limits keep the cuts steady. */
    DENSE_BELOW_NS = 1200,
    SPARSE_ABOVE_NS = 1800,
    /* An estimate of a pace rises by at most one part in so many at each visit. */
    RISE_DIVISOR = 16,
    /* A shorter interval is one batch or two at any pace, and is spared the clock. */
    SHORTEST_PACED = 16,
    /* From an interval's first operation to its sync. */
    BRIEF_BELOW_NS = 2000000,
    LASTING_ABOVE_NS = 3000000,
    PROMPT_BELOW_NS = 20000000,
    /* In a longer interval a hand-over costs too little to measure. */
    LONGEST_ON_TRIAL = 512,
    /* A visit of the expected length takes one point off. */
    SURPRISE_SCORE = 2,
    IRREGULAR_SCORE = 4 * SURPRISE_SCORE,
};

/* Until a trial says otherwise. A hand-over costs microseconds at each end of an interval, which
 * the worker cannot win back from a few launches, or from a burst that the GPU is behind anyway. */
static enum submit_mode likely_mode(const struct intervals *intervals,
                                    const struct interval *interval)
{
    return intervals->has_worker && (interval->is_short || interval->is_dense)
               ? SUBMIT_CALLER_GRAPHS
               : SUBMIT_GRAPHS;
}

/* The interval before is the best guess for one that is new. */
static struct interval new_interval(const struct intervals *intervals, uint64_t key)
{
    const struct interval *before = intervals->current;

    return (struct interval){
        .key = key,
        .likely_length = before ? before->likely_length : 0,
        .is_brief = before && before->is_brief,
        .is_dense = before && before->is_dense,
        .lag = before ? before->lag : LAG_SLIGHT,
        .autotune.best = before ? likely_mode(intervals, before) : SUBMIT_GRAPHS,
        .autotune.until_next = VISITS_BEFORE_FIRST_TRIAL,
    };
}

static struct interval *find_interval(struct intervals *intervals, uint64_t key)
{
    struct interval *oldest = &intervals->slots[key % INTERVAL_SLOTS];

    for (uint64_t i = 0; i < SLOTS_PER_KEY; i++) {
        struct interval *interval = &intervals->slots[(key + i) % INTERVAL_SLOTS];

        if (interval->key == key)
            return interval;
        if (interval->last_visit < oldest->last_visit)
            oldest = interval;
    }
    *oldest = new_interval(intervals, key);
    return oldest;
}

static unsigned open_modes(const struct intervals *intervals, const struct interval *interval)
{
    uint32_t length = interval->expected ? interval->expected : SHORT_INTERVAL;
    unsigned graphs =
        MODE_BIT(SUBMIT_GRAPHS) | (intervals->has_worker ? MODE_BIT(SUBMIT_CALLER_GRAPHS) : 0);

    if (!interval->is_short)
        return graphs;
    return MODE_BIT(SUBMIT_FORWARD) | (length >= intervals->min_graph_length ? graphs : 0);
}

static enum submit_mode choose_mode(struct intervals *intervals, struct interval *interval)
{
    unsigned modes = open_modes(intervals, interval);

    if (!(modes & MODE_BIT(interval->autotune.best)))
        interval->autotune.best = interval->is_short ? SUBMIT_FORWARD : SUBMIT_GRAPHS;
    return autotune_visit(&interval->autotune, modes, &intervals->sample);
}

/* Preemption, a build and a batch with no graph yet all make a visit slower, and nothing makes one
 * faster. Each change of the cuts costs new graphs, so a slow visit counts only if more follow. */
static uint32_t estimate_pace(uint32_t before_ns, uint64_t time_ns, uint64_t length)
{
    uint64_t most_ns = before_ns ? before_ns + before_ns / RISE_DIVISOR + UINT64_C(1) : UINT32_MAX;

    return autotune_clamp(MAX(1, MIN(time_ns / length, most_ns)));
}

/* A batch leaves the GPU no gap if it is launched in the time that the GPU is behind. The present
 * answer is favoured, since each has its own graphs. */
static enum lag judge_lag(const struct interval *interval)
{
    uint64_t tenths = UINT64_C(10) * interval->whole_op_ns / interval->launch_op_ns;
    enum lag lag = interval->lag;

    if (tenths >= (lag == LAG_FOURFOLD ? 35 : 45))
        return LAG_FOURFOLD;
    return tenths >= (lag == LAG_SLIGHT ? 18 : 16) ? LAG_DOUBLE : LAG_SLIGHT;
}

/* An interval is timed up to the start of the next, so that all its after-effects count. */
static void judge_whole(struct intervals *intervals)
{
    uint64_t whole_ns = intervals->clock_ns() - intervals->began_ns;
    struct interval *interval = intervals->current;

    if (intervals->sample)
        *intervals->sample = autotune_clamp(whole_ns);
    if (intervals->was_dense) {
        interval->whole_op_ns =
            estimate_pace(interval->whole_op_ns, whole_ns, interval->last_length);
        interval->lag = judge_lag(interval);
    }
    intervals->sample = NULL;
    intervals->was_dense = false;
}

static bool is_paced(const struct interval *interval)
{
    return !interval->is_short || interval->last_length >= SHORTEST_PACED;
}

static struct cut_plan plan_cuts(const struct interval *interval)
{
    /* The GPU takes four times as long from one graph to the next if they have branches. */
    bool is_near = interval->is_dense ? interval->lag == LAG_SLIGHT && !interval->has_forks
                                      : !interval->is_brief;

    /* A long ramp takes several visits to get its graphs, so the second visit already tries it. */
    bool guesses_end = interval->is_seen_once && !interval->is_brief;

    return (struct cut_plan){
        .expected = guesses_end ? interval->last_length : interval->expected,
        .ramp_start = true,
        .ramp_end = !interval->is_dense,
        /* A ramp cuts by position, so it makes new shapes wherever the length is not as expected.
         */
        .gently = is_near && !interval->is_irregular,
        .steeply = interval->is_dense && interval->lag == LAG_FOURFOLD,
    };
}

struct plan intervals_begin(struct intervals *intervals, uint64_t first_op)
{
    if (intervals->sample || intervals->was_dense)
        judge_whole(intervals);

    struct interval *interval = find_interval(intervals, hash_mix(intervals->previous, first_op));
    uint32_t length = interval->likely_length;
    enum submit_mode mode = interval->is_brief && length <= LONGEST_ON_TRIAL
                                ? choose_mode(intervals, interval)
                                : SUBMIT_GRAPHS;

    interval->last_visit = ++intervals->visits;
    intervals->current = interval;
    intervals->first_op = first_op;
    if (intervals->sample || is_paced(interval))
        intervals->began_ns = intervals->clock_ns();
    return (struct plan){
        .mode = mode,
        .is_new = interval->last_length == 0,
        .is_short = interval->is_short,
        .is_brief = interval->is_brief,
        .is_prompt = interval->is_prompt,
        .outgrown_at = 2 * (uint64_t)MAX(MAX(length, interval->expected), SHORT_INTERVAL),
        .cuts = plan_cuts(interval),
    };
}

static void judge_length(struct interval *interval, uint64_t length)
{
    interval->is_seen_once = interval->last_length == 0;
    if (length == interval->last_length) {
        /* A program's first steps often differ, and say nothing of the loop that follows. */
        if (interval->expected == 0)
            interval->surprises = 0;
        interval->expected = interval->last_length;
    }
    if (length != interval->expected)
        interval->surprises = (uint8_t)MIN(interval->surprises + SURPRISE_SCORE, IRREGULAR_SCORE);
    else if (interval->surprises > 0)
        interval->surprises--;
    interval->is_irregular = interval->surprises >= (interval->is_irregular ? 1 : IRREGULAR_SCORE);
}

static void judge_pace(struct intervals *intervals, uint64_t length)
{
    struct interval *interval = intervals->current;
    uint64_t time_ns = intervals->clock_ns() - intervals->began_ns;

    interval->launch_op_ns = estimate_pace(interval->launch_op_ns, time_ns, length);
    interval->is_dense =
        interval->launch_op_ns < (interval->is_dense ? SPARSE_ABOVE_NS : DENSE_BELOW_NS);
    interval->is_brief = time_ns < (interval->is_brief ? LASTING_ABOVE_NS : BRIEF_BELOW_NS);
    interval->is_prompt = time_ns < PROMPT_BELOW_NS;
    intervals->was_dense = interval->is_dense;
}

void intervals_end(struct intervals *intervals, uint64_t length)
{
    struct interval *interval = intervals->current;

    if (is_paced(interval) && length >= (interval->is_short ? SHORTEST_PACED : SHORT_INTERVAL))
        judge_pace(intervals, length);
    judge_length(interval, length);
    interval->is_short = length < SHORT_INTERVAL && interval->last_length < SHORT_INTERVAL &&
                         interval->last_length > 0;
    interval->is_brief = interval->is_brief || interval->is_short;
    interval->is_dense = interval->is_dense && length >= SHORTEST_PACED;
    interval->last_length = autotune_clamp(length);
    interval->likely_length = interval->last_length;
    if (autotune_is_yet_to_begin(&interval->autotune))
        interval->autotune.best = likely_mode(intervals, interval);
    /* The order of magnitude tells intervals apart, without a new key for every length. */
    intervals->previous = hash_mix(intervals->first_op, (uint64_t)__builtin_clzll(length | 1));
}
