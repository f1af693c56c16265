/* Finds the loops in the history.
 *
 * After launch n, the last 8 * (lowest set bit of n) launches are searched for the period that
 * covers most of them. So a loop of any length is seen within two and a half repeats.
 */
#include "tracker/steps/loops.h"

#include <sys/param.h>

#include "util/hash.h"

enum {
    WINDOW_PER_INTERVAL = 8
};

struct repetition {
    uint32_t period;
    uint32_t length;
};

/* The Z algorithm: matches[i] is how far the sequence from i on agrees with its own beginning. */
static void match_with_itself(struct loops *loops, uint32_t length)
{
    uint32_t left = 0;
    uint32_t right = 0;

    for (uint32_t i = 1; i <= length / 2; i++) {
        uint32_t match = i < right ? (uint32_t)MIN(right - i, loops->matches[i - left]) : 0;

        while (i + match < length && loops->sequence[match] == loops->sequence[i + match])
            match++;
        loops->matches[i] = match;
        if (i + match > right) {
            left = i;
            right = i + match;
        }
    }
}

static struct repetition longest_repetition(struct loops *loops,
                                            const struct launch_history *history, uint32_t window)
{
    struct repetition best = {0};

    for (uint32_t i = 0; i < window; i++)
        loops->sequence[i] = history_at(history, history->count - 1 - i)->kernel;
    match_with_itself(loops, window);
    for (uint32_t period = 1; period <= window / 2; period++) {
        if (loops->matches[period] >= period && period + loops->matches[period] > best.length)
            best = (struct repetition){period, period + loops->matches[period]};
    }
    return best;
}

/* Boyer and Moore's vote: if most reuse distances over `least` are the same, this is it. */
static uint32_t likely_reuse(const struct launch_history *history, uint32_t length, uint32_t least)
{
    uint32_t leader = 0;
    uint32_t lead = 0;

    for (uint64_t i = history->count - length; i < history->count; i++) {
        uint32_t reuse = history_at(history, i)->reuse;

        if (reuse <= least)
            continue;
        leader = lead == 0 ? reuse : leader;
        lead = reuse == leader ? lead + 1 : lead - 1;
    }
    return leader;
}

/* The distance between the last two waits from `skipped` to `length` launches back, or 0. */
static uint32_t wait_distance(const struct launch_history *history, uint32_t skipped,
                              uint32_t length)
{
    uint32_t last = 0;

    for (uint32_t back = 1 + skipped; back <= length; back++) {
        if (!history_at(history, history->count - back)->follows_wait)
            continue;
        if (last > 0)
            return back - last;
        last = back;
    }
    return 0;
}

static bool is_whole_layers(struct repetition kernels, uint32_t step)
{
    return step > kernels.period && step % kernels.period == 0 && step <= kernels.length / 2;
}

/* Whether one site has pointers from one or two steps ago in every layer, or in all but one. At
 * other sites in each, that would be a caching allocator's addresses coming round by chance. */
static bool has_site_with_weights(const struct launch_history *history, uint32_t layer,
                                  uint32_t step)
{
    for (uint32_t site = 0; site < layer; site++) {
        uint32_t misses = 0;

        for (uint32_t at = site; at < step && misses < 2; at += layer) {
            uint32_t reuse = history_at(history, history->count - step + at)->reuse;

            misses += reuse != step && reuse != 2 * step;
        }
        if (misses < 2)
            return true;
    }
    return false;
}

/* A step of nothing but identical layers shows only in its pointers, which come round once a step.
 * Two layers look like ping-pong buffers, and layers with few weights like steps that take turns
 * among inputs, so those need a wait to mark the step. */
static uint32_t period_of_pointers(const struct launch_history *history, struct repetition kernels)
{
    uint32_t step = wait_distance(history, 0, kernels.length);

    if (is_whole_layers(kernels, step) && has_site_with_weights(history, kernels.period, step))
        return step;
    /* Where one kernel is all there is, regular waits are the only sign of a step. */
    if (kernels.period == 1 && step > 1 && step == wait_distance(history, step, kernels.length))
        return step;
    step = likely_reuse(history, kernels.length / 2, 2 * kernels.period);
    return is_whole_layers(kernels, step) &&
                   history_reuses(history, history->count, step, step, step) > step / 2 &&
                   history_waits(history, history->count, step) < step / kernels.period - 1
               ? step
               : kernels.period;
}

static struct loop *slot_for(struct loops *loops, uint32_t period, uint64_t content)
{
    struct loop *slot = NULL;

    for (struct loop *loop = loops->all; loop < loops->all + loops->count; loop++) {
        if (loop->period == period && loop->content == content)
            return loop;
        if (!loop->pinned && (!slot || loop->run.end < slot->run.end))
            slot = loop;
    }
    if (!slot || loops->count < LOOPS_MAX)
        slot = &loops->all[loops->count++];
    *slot = (struct loop){.period = period, .content = content, .since = UINT64_MAX};
    return slot;
}

static bool repeats(const struct launch_history *history, uint64_t launch, uint32_t period)
{
    return launch >= history->oldest + period &&
           history_at(history, launch)->kernel == history_at(history, launch - period)->kernel;
}

static uint64_t start_of_run(const struct launch_history *history, uint64_t end, uint32_t period)
{
    while (repeats(history, end - 1, period))
        end--;
    return end - period;
}

static struct loop *note_run(struct loops *loops, const struct launch_history *history,
                             uint64_t end, uint32_t period)
{
    uint64_t content = 0;

    for (uint64_t i = end - period; i < end; i++)
        content += hash_mix(1, (uintptr_t)history_at(history, i)->kernel);
    struct loop *loop = slot_for(loops, period, content);

    if (loop->run.end >= end)
        return loop;
    loop->run = (struct launch_range){start_of_run(history, end, period), end};
    loop->since = MIN(loop->since, loop->run.start);
    loop->launches += end - loop->run.start;
    return loop;
}

static void extend_runs(struct loops *loops, const struct launch_history *history)
{
    uint64_t latest = history->count - 1;

    for (struct loop *loop = loops->all; loop < loops->all + loops->count; loop++) {
        if (loop->run.end == latest && repeats(history, latest, loop->period)) {
            loop->run.end++;
            loop->launches++;
        }
    }
}

void loops_update(struct loops *loops, const struct launch_history *history)
{
    uint64_t window = MIN(WINDOW_PER_INTERVAL * (history->count & -history->count),
                          MIN(2 * (uint64_t)LOOPS_MAX_PERIOD, history->count - history->oldest));
    struct repetition found = longest_repetition(loops, history, (uint32_t)window);

    extend_runs(loops, history);
    if (found.period > 0)
        note_run(loops, history, history->count, period_of_pointers(history, found));
}

/* Pointers take two periods to come round in a loop with ping-pong buffers. */
static uint32_t halve_if_possible(const struct launch_history *history, uint64_t end,
                                  uint32_t period)
{
    uint32_t half = period / 2;

    return period % 2 == 0 && history_hash(history, end - period, half) ==
                                  history_hash(history, end - half, half)
               ? half
               : period;
}

/* Follows each launch that reuses pointers for as long as kernels repeat at that distance. */
struct loop *loops_find_inner(struct loops *loops, const struct launch_history *history,
                              const struct loop *outer)
{
    struct repetition best = {0};
    uint64_t best_end = 0;

    for (uint64_t i = outer->run.end - 2 * (uint64_t)outer->period; i < outer->run.end; i++) {
        uint32_t period = history_at(history, i)->reuse;

        if (period == 0 || period > outer->period / 2 || !repeats(history, i, period))
            continue;
        while (i < outer->run.end && repeats(history, i, period))
            i++;
        uint32_t length = (uint32_t)(i - start_of_run(history, i, period));

        if (length >= 2 * period && length >= best.length) {
            best = (struct repetition){period, length};
            best_end = i;
        }
        i--;
    }
    if (4 * best.length <= outer->period)
        return NULL;
    return note_run(loops, history, best_end, halve_if_possible(history, best_end, best.period));
}

static bool is_first_body(const struct loop *loop, const struct launch_history *history,
                          uint32_t phase)
{
    uint64_t start = loop->run.end - 2 * (uint64_t)loop->period + phase;

    return loop->since >= history->oldest && loop->since + loop->period <= history->count &&
           history_hash(history, start, loop->period) ==
               history_hash(history, loop->since, loop->period);
}

/* The best place for the body to begin is where the loop first did, if that was the program's start
 * or followed a wait for the GPU. The next best follows a wait. */
static uint32_t phase_of_body(const struct loop *loop, const struct launch_history *history)
{
    uint64_t last = loop->run.end - loop->period;
    uint32_t first = loop->period - (last - loop->run.start) % loop->period;
    bool began_cleanly = loop->since == 0 || history_at(history, loop->since)->follows_wait;
    uint32_t best = first % loop->period;
    int best_merit = 0;

    for (uint32_t i = 0; i < loop->period; i++) {
        uint32_t phase = (first + i) % loop->period;
        int merit = (history_at(history, last + phase)->follows_wait ? 2 : 0) +
                    (is_first_body(loop, history, phase) ? (began_cleanly ? 3 : 1) : 0);

        if (merit > best_merit) {
            best = phase;
            best_merit = merit;
        }
    }
    return best;
}

void loop_find_opening(struct loop *loop, struct loops *loops, const struct launch_history *history)
{
    uint32_t period = loop->period;
    uint64_t start = loop->run.end - 2 * (uint64_t)period + phase_of_body(loop, history);
    struct opening opening = {
        .kernel = history_at(history, start)->kernel,
        .length = 1,
        .follows_wait = history_at(history, start + period)->follows_wait,
        .had_waits = history_waits(history, loop->run.end, 2 * period) > 0,
    };

    for (uint32_t i = 0; i < 2 * period; i++)
        loops->sequence[i] = history_at(history, start + i % period)->kernel;
    match_with_itself(loops, 2 * period);
    for (uint32_t shift = 1; shift < period; shift++) {
        if (loops->matches[shift] >= period) {
            opening.needs_wait =
                opening.follows_wait && history_waits(history, loop->run.end, period) == 1;
            opening.spacing = opening.needs_wait ? 0 : period;
            break;
        }
        if (loops->matches[shift] >= opening.length)
            opening.length = loops->matches[shift] + 1;
    }
    opening.hash = history_hash(history, start, opening.length);
    opening.body_hash = history_hash(history, start, period);
    loop->opening = opening;
}
