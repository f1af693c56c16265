/* Finds the loops in the history.
 *
 * After launch n, the last 8 * (lowest set bit of n) launches are searched for the period that
 * covers most of them. So a loop of any length is seen within two and a half repeats.
 */
#include "tracker/loops.h"

#include "tracker/hash.h"

enum {
    WINDOW_PER_INTERVAL = 8
};

struct repetition {
    uint32_t period;
    uint32_t length;
};

static uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The Z algorithm: matches[i] is how far the sequence from i on agrees with its own beginning. */
static void match_with_itself(struct loops *loops, uint32_t length)
{
    uint32_t left = 0;
    uint32_t right = 0;

    for (uint32_t i = 1; i <= length / 2; i++) {
        uint32_t match = i < right ? (uint32_t)min(right - i, loops->matches[i - left]) : 0;

        while (i + match < length && loops->sequence[match] == loops->sequence[i + match])
            match++;
        loops->matches[i] = match;
        if (i + match > right) {
            left = i;
            right = i + match;
        }
    }
}

static struct repetition longest_repetition(struct loops *loops, const struct history *history,
                                            uint32_t window)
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

static uint32_t count_waits(const struct history *history, uint64_t end, uint64_t length)
{
    uint32_t waits = 0;

    for (uint64_t i = end - length; i < end; i++)
        waits += history_at(history, i)->follows_wait;
    return waits;
}

static uint32_t count_reuses(const struct history *history, uint64_t end, uint32_t length,
                             uint32_t nearest, uint32_t farthest)
{
    uint32_t reuses = 0;

    for (uint64_t i = end - length; i < end; i++) {
        uint32_t reuse = history_at(history, i)->reuse;

        reuses += reuse >= nearest && reuse <= farthest;
    }
    return reuses;
}

/* Boyer and Moore's vote: if most of the last launches share a reuse distance, this is it. */
static uint32_t likely_reuse(const struct history *history, uint32_t length)
{
    uint32_t leader = 0;
    uint32_t lead = 0;

    for (uint64_t i = history->count - length; i < history->count; i++) {
        uint32_t reuse = history_at(history, i)->reuse;

        leader = lead == 0 ? reuse : leader;
        lead = reuse == leader ? lead + 1 : lead - 1;
    }
    return leader;
}

/* A step of nothing but identical layers shows only in its pointers, which come round once a step.
 * Two layers look like ping-pong buffers, so they also need a wait to mark the step. */
static uint32_t period_of_pointers(const struct history *history, struct repetition kernels)
{
    uint32_t period = likely_reuse(history, kernels.length / 2);
    uint32_t layers = period / kernels.period;

    if (layers < 2 || period % kernels.period != 0 || period > kernels.length / 2 ||
        count_reuses(history, history->count, period, period, period) <= period / 2)
        return kernels.period;
    uint32_t waits = count_waits(history, history->count, 2 * (uint64_t)period);

    return (layers > 2 ? waits < 2 * layers : waits == 2) ? period : kernels.period;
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
    *slot = (struct loop){.period = period, .content = content};
    return slot;
}

static bool repeats(const struct history *history, uint64_t launch, uint32_t period)
{
    return launch >= history->oldest + period &&
           history_at(history, launch)->kernel == history_at(history, launch - period)->kernel;
}

static void note_run(struct loops *loops, const struct history *history, uint32_t period)
{
    uint64_t start = history->count - period;
    uint64_t content = 0;

    for (uint64_t i = start; i < history->count; i++)
        content += hash_mix(1, (uintptr_t)history_at(history, i)->kernel);
    struct loop *loop = slot_for(loops, period, content);

    if (loop->run.end == history->count)
        return;
    while (repeats(history, start + period - 1, period))
        start--;
    loop->run = (struct span){start, history->count};
    loop->launches += history->count - start;
    loop->pointers += history->pointer_count - history_at(history, start)->first_pointer;
}

static void extend_runs(struct loops *loops, const struct history *history)
{
    uint64_t latest = history->count - 1;

    for (struct loop *loop = loops->all; loop < loops->all + loops->count; loop++) {
        if (loop->run.end == latest && repeats(history, latest, loop->period)) {
            loop->run.end++;
            loop->launches++;
            loop->pointers += history_at(history, latest)->pointer_count;
        }
    }
}

void loops_update(struct loops *loops, const struct history *history)
{
    uint64_t window = min(WINDOW_PER_INTERVAL * (history->count & -history->count),
                          min(2 * (uint64_t)LOOPS_MAX_PERIOD, history->count - history->oldest));
    struct repetition found = longest_repetition(loops, history, (uint32_t)window);

    extend_runs(loops, history);
    if (found.period > 0)
        note_run(loops, history, period_of_pointers(history, found));
}

bool loop_is_in_history(const struct loop *loop, const struct history *history)
{
    return loop->run.end >= history->oldest + 2 * (uint64_t)loop->period;
}

bool loop_reuses_pointers(const struct loop *loop, const struct history *history)
{
    return count_reuses(history, loop->run.end, loop->period, 1, 2 * loop->period) >
           loop->period / 2;
}

bool loop_waits_each_time(const struct loop *loop, const struct history *history)
{
    return count_waits(history, loop->run.end, loop->period) > 0 &&
           count_waits(history, loop->run.end - loop->period, loop->period) > 0;
}

/* Layers differ in their weights and steps do not, so here launches repeat within one period.
 * But a loop with a single wait is a step whatever is inside it. */
bool loop_is_several_steps(const struct loop *loop, const struct history *history)
{
    uint32_t period = loop->period;

    return 4 * count_reuses(history, loop->run.end, period, 1, period - 1) >= 3 * period &&
           count_waits(history, loop->run.end, period) != 1;
}

/* The body begins where the run did, or at the first wait for the GPU from there on. */
static uint32_t phase_of_body(const struct loop *loop, const struct history *history)
{
    uint64_t last = loop->run.end - loop->period;
    uint32_t phase = (loop->period - (last - loop->run.start) % loop->period) % loop->period;

    if (loop->run.start >= history->oldest && history_at(history, loop->run.start)->follows_wait)
        return phase;
    for (uint32_t i = 0; i < loop->period; i++) {
        if (history_at(history, last + (phase + i) % loop->period)->follows_wait)
            return (phase + i) % loop->period;
    }
    return phase;
}

void loop_find_opening(struct loop *loop, struct loops *loops, const struct history *history)
{
    uint32_t period = loop->period;
    uint64_t start = loop->run.end - 2 * (uint64_t)period + phase_of_body(loop, history);
    struct opening opening = {
        .kernel = history_at(history, start)->kernel,
        .length = 1,
        .follows_wait = history_at(history, start + period)->follows_wait,
    };

    for (uint32_t i = 0; i < 2 * period; i++)
        loops->sequence[i] = history_at(history, start + i % period)->kernel;
    match_with_itself(loops, 2 * period);
    for (uint32_t shift = 1; shift < period; shift++) {
        if (loops->matches[shift] >= period) {
            opening.needs_wait =
                opening.follows_wait && count_waits(history, loop->run.end, period) == 1;
            opening.spacing = opening.needs_wait ? 0 : period;
            break;
        }
        if (loops->matches[shift] >= opening.length)
            opening.length = loops->matches[shift] + 1;
    }
    opening.hash = history_hash(history, start, opening.length);
    loop->opening = opening;
}
