/* A step's time is the mean over a stretch of the steady state, as a careful program would take it:
 * from one sync to another, a whole number of steps apart.
 *
 * A program that seldom syncs is timed between launches instead. The host may then be ahead of the
 * GPU, which the next sync shows. */
#include "shim/report/timing.h"

#include <sys/param.h>

enum {
    FEWEST_LAUNCHES = 16,
    STEPS_PER_WINDOW = 2,
    SYNCED_PART = 4,      /* syncs will do if they span a quarter of the steady state */
    NEGLIGIBLE_PART = 64, /* of the time measured */
};

/* The marks from `first` to `last`, or only those among them that follow a sync. */
struct mark_range {
    const struct mark *first;
    const struct mark *last;
    bool only_synced;
};

/* value * numerator / denominator, which may overflow as integers. */
static uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    return denominator ? (uint64_t)((double)value * (double)numerator / (double)denominator) : 0;
}

static uint64_t excess(uint64_t value, uint64_t limit)
{
    return value > limit ? value - limit : 0;
}

static struct stretch between(const struct mark *from, const struct mark *to)
{
    return (struct stretch){excess(to->launches, from->launches),
                            excess(to->time_ns, from->time_ns)};
}

static uint64_t tallied(const struct mark *from, const struct mark *to, enum tally tally)
{
    return excess(to->tallies_ns[tally], from->tallies_ns[tally]);
}

static struct mark_range steady_marks(const struct timing_input *input, bool only_synced)
{
    struct mark_range range = {.only_synced = only_synced};

    for (const struct mark *mark = input->marks; mark < input->marks + input->count; mark++) {
        if (mark->launches >= input->from && mark->launches <= input->to &&
            (mark->follows_sync || !only_synced)) {
            range.first = range.first ? range.first : mark;
            range.last = mark;
        }
    }
    return range;
}

static uint64_t launches_in(struct mark_range range)
{
    return range.first ? between(range.first, range.last).launches : 0;
}

/* How far a number of launches is from a whole number of steps, in no particular unit. */
static uint64_t misfit(uint64_t launches, struct period period)
{
    uint64_t over = period.steps ? launches * period.steps % period.launches : 0;

    return MIN(over, period.launches - over);
}

/* Of the marks more than `after` and at most `up_to` launches into the range, the latest of those
 * that fit whole steps best. NULL if there is none. */
static const struct mark *end_of_window(struct mark_range range, uint64_t after, uint64_t up_to,
                                        struct period period)
{
    const struct mark *best = NULL;
    uint64_t least = UINT64_MAX;

    for (const struct mark *mark = range.first; mark <= range.last; mark++) {
        uint64_t launches = between(range.first, mark).launches;

        if (launches > after && launches <= up_to && (mark->follows_sync || !range.only_synced) &&
            misfit(launches, period) <= least) {
            best = mark;
            least = misfit(launches, period);
        }
    }
    return best;
}

/* Returns the mark at which the last window ends. */
static const struct mark *cut_windows(struct mark_range range, struct timing *timing)
{
    struct period period = timing->period;
    uint64_t launches = launches_in(range);
    uint64_t most = period.steps ? scale(launches, period.steps, period.launches) / STEPS_PER_WINDOW
                                 : launches / FEWEST_LAUNCHES;
    uint64_t windows = MAX(MIN(most, TIMING_WINDOWS), 1);
    const struct mark *start = range.first;

    for (uint64_t i = 0; i < windows; i++) {
        const struct mark *end =
            end_of_window(range, launches * i / windows, launches * (i + 1) / windows, period);

        if (end) {
            timing->windows[timing->window_count++] = between(start, end);
            start = end;
        }
    }
    return start;
}

static void apportion(const struct timing_input *input, const struct mark *from,
                      const struct mark *to, struct timing *timing)
{
    const uint64_t *totals = input->last_sync.tallies_ns;
    uint64_t time = timing->whole.time_ns;
    uint64_t launching = tallied(from, to, TALLY_LAUNCHING);
    /* Our own throttle needs no estimate, and it sleeps where the driver may spin. */
    uint64_t throttled = MIN(launching, tallied(from, to, TALLY_THROTTLED));
    uint64_t full_queue =
        MAX(throttled, excess(launching, timing->whole.launches * input->launch_ns));
    uint64_t gpu = tallied(from, to, TALLY_WAITING) + full_queue;
    uint64_t in_driver = gpu - throttled;
    uint64_t spinning = totals[TALLY_SAMPLED]
                            ? scale(in_driver, totals[TALLY_SAMPLED_CPU], totals[TALLY_SAMPLED])
                            : in_driver;
    uint64_t host = excess(tallied(from, to, TALLY_CPU), spinning);

    /* The program can wait for the throttle in any call that needs held work to be sent. */
    uint64_t elsewhere =
        MIN(excess(time, host + gpu), tallied(from, to, TALLY_THROTTLED) - throttled);

    full_queue += elsewhere;
    gpu += elsewhere;
    /* A program may wait for the GPU through a thread that launches nothing, as JAX does. */
    gpu += MIN(excess(time, host + gpu), tallied(from, to, TALLY_OTHERS_WAITING));

    /* The times of several threads can add up to more than has passed. */
    uint64_t sum = MAX(host + gpu, time);

    timing->host_ns = MIN(scale(time, host, sum), time);
    timing->gpu_ns = MIN(scale(time, gpu, sum), time - timing->host_ns);
    timing->other_ns = time - timing->host_ns - timing->gpu_ns;
    timing->full_queue_ns = MIN(scale(time, full_queue, sum), timing->gpu_ns);
}

/* What the stretch from `from` to `to` took, with the GPU's backlog at the next sync. Both ways to
 * count that err on the slow side: the first by the backlog at `from`, the second by warm-up. */
static uint64_t time_with_backlog(const struct timing_input *input, const struct mark *from,
                                  const struct mark *to)
{
    struct stretch own = between(from, to);
    const struct mark *sync = &input->last_sync;
    const struct mark *earlier_sync = from;

    if (sync->launches < to->launches ||
        tallied(from, sync, TALLY_WAITING) < own.time_ns / NEGLIGIBLE_PART)
        return own.time_ns;
    while (earlier_sync > input->marks && !earlier_sync->follows_sync)
        earlier_sync--;

    uint64_t backlog = tallied(to, sync, TALLY_WAITING);
    struct stretch synced = between(earlier_sync, sync);

    return MIN(own.time_ns + scale(backlog, own.launches, between(from, sync).launches),
               scale(synced.time_ns, own.launches, synced.launches));
}

/* The difference is the GPU's, and the windows share it. */
static void correct_time(struct timing *timing, uint64_t time_ns)
{
    uint64_t left = time_ns;

    for (size_t i = 1; i < timing->window_count; i++) {
        uint64_t *window = &timing->windows[i].time_ns;

        *window = MIN(scale(*window, time_ns, timing->whole.time_ns), left);
        left -= *window;
    }
    timing->windows[0].time_ns = left;
    timing->whole.time_ns = time_ns;
    timing->host_ns = MIN(timing->host_ns, time_ns);
    timing->other_ns = MIN(timing->other_ns, time_ns - timing->host_ns);
    timing->gpu_ns = time_ns - timing->host_ns - timing->other_ns;
}

void timing_measure(const struct timing_input *input, struct timing *timing)
{
    struct mark_range range = steady_marks(input, true);

    *timing = (struct timing){0};
    if (launches_in(range) <= excess(input->to, input->from) / SYNCED_PART)
        range = steady_marks(input, false);
    if (launches_in(range) == 0 || (!input->period.steps && launches_in(range) < FEWEST_LAUNCHES))
        return;
    timing->period = input->period;

    const struct mark *end = cut_windows(range, timing);

    timing->whole = between(range.first, end);
    apportion(input, range.first, end, timing);
    if (!range.only_synced)
        correct_time(timing, time_with_backlog(input, range.first, end));
}

uint64_t timing_step_launches(const struct timing *timing)
{
    struct period period = timing->period;

    return period.steps ? (period.launches + period.steps / 2) / period.steps : 0;
}

uint64_t timing_step_ns(const struct timing *timing)
{
    return scale(timing->whole.time_ns, timing->period.launches,
                 timing->whole.launches * timing->period.steps);
}
