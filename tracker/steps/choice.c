/* Decides which loop is the program's step.
 *
 * The first loop to show is seldom the step: it is set-up, or identical layers. A finding cannot be
 * taken back, while waiting loses nothing as long as the history holds the loop's beginning. So the
 * choice is put off until the evidence is plain, the history is filling up, or the program ends.
 */
#include "tracker/steps/choice.h"

#include "util/hash.h"

enum {
    LONG_RUN = HISTORY_LAUNCHES / 8,
    FEW_REPEATS = 3,
    SOME_REPEATS = 8,
    MORE_REPEATS_THAN_LAYERS = 256,
    MINOR_PHASE_DIVISOR = 16,
    KERNEL_TALLIES = 1024,
};

static bool has_repeated(const struct loop *loop, uint64_t times)
{
    return loop->launches >= times * loop->period;
}

static bool waits_each_time(const struct loop *loop, const struct launch_history *history)
{
    return history_waits(history, loop->run.end, loop->period) > 0 &&
           history_waits(history, loop->run.end - loop->period, loop->period) > 0;
}

/* How many launches repeat one from the last two periods, pointers and all. */
static uint32_t steady_launches(const struct loop *loop, const struct launch_history *history)
{
    return history_reuses(history, loop->run.end, loop->period, 1, 2 * loop->period);
}

/* Layers differ in their weights and steps do not, so this may be several steps. */
static bool repeats_within(const struct loop *loop, const struct launch_history *history)
{
    uint32_t period = loop->period;
    uint32_t often = history_reuses(history, loop->run.end, period, 1, period - 1);
    uint32_t once = history_reuses(history, loop->run.end, period, period, 2 * period);

    return often > 2 * once && 3 * often > period;
}

/* Whether some kernel runs on several sets of pointers that each come round once a period. */
static bool has_layers(const struct loop *loop, const struct launch_history *history)
{
    uint8_t tallies[KERNEL_TALLIES] = {0};

    for (uint64_t i = loop->run.end - loop->period; i < loop->run.end; i++) {
        const struct past_launch *launch = history_at(history, i);

        if (launch->reuse > 0 && launch->reuse % loop->period == 0 &&
            ++tallies[hash_mix(0, (uintptr_t)launch->kernel) % KERNEL_TALLIES] == FEW_REPEATS)
            return true;
    }
    return false;
}

/* Whether the period before `end` takes up new pointers and then keeps them for a while. */
static bool renews_pointers(const struct launch_history *history, uint64_t end, uint32_t period)
{
    for (uint64_t i = end - period; i < end; i++) {
        uint32_t reuse = history_at(history, i)->reuse;

        if (reuse == 0 || reuse >= period)
            continue;
        uint32_t earlier_reuse = history_at(history, i - reuse)->reuse;

        if (earlier_reuse == 0 || earlier_reuse > period)
            return true;
    }
    return false;
}

/* Such a loop is not split: in a loop inside it, those pointers would look static and then move. */
static bool always_renews_pointers(const struct loop *loop, const struct launch_history *history)
{
    uint64_t period = loop->period;
    uint64_t start = loop->run.start > history->oldest ? loop->run.start : history->oldest;

    return loop->run.end >= start + 4 * period &&
           renews_pointers(history, loop->run.end, loop->period) &&
           renews_pointers(history, loop->run.end - 2 * period, loop->period);
}

/* Whether some launch's pointers took over three repeats to come round, as a layer's do. */
static bool has_weights(const struct loop *loop, const struct launch_history *history)
{
    return history_reuses(history, loop->run.end, loop->period, 3 * loop->period + 1, UINT32_MAX) >
           0;
}

/* Steps that branch at random fall into longer loops by chance, but only in short runs. */
static uint64_t launches_around(const struct loop *outer, const struct loop *inner,
                                const struct launch_history *history)
{
    return loop_is_in_history(inner, history) && !has_weights(inner, history)
               ? outer->run.end - outer->run.start
               : outer->launches;
}

/* Whether a loop may take over: it contains the current step, or has run on after its end. */
static bool is_candidate(const struct choice *choice, const struct launch_history *history,
                         const struct loop *loop)
{
    const struct loop *current = choice->current;

    if (loop == current || loop == choice->chosen || loop->is_epoch || !has_repeated(loop, 2) ||
        !loop_is_in_history(loop, history))
        return false;
    if (current && loop->period <= current->period)
        return loop->run.end >=
               choice->cursor + current->period + current->opening.length + loop->launches / 2;
    if (current && launches_around(loop, current, history) <
                       (current->step_launches < LONG_RUN ? current->step_launches : LONG_RUN) / 2)
        return false;
    if (choice->main && loop->period <= choice->main->period)
        return loop->run.end > choice->cursor;
    return loop->run.end > loop->followed_until;
}

/* The longest loop that can be found takes five eighths of the history to show. */
static bool is_leaving_history(const struct loop *loop, const struct launch_history *history)
{
    return loop->since < history->oldest ||
           history->count - loop->since >= HISTORY_LAUNCHES / 8UL * 5 ||
           history->pointer_count - history_at(history, loop->since)->first_pointer >=
               HISTORY_POINTERS / 8UL * 5;
}

static bool has_run_for_long(const struct loop *loop, const struct launch_history *history)
{
    if (!has_repeated(loop, FEW_REPEATS))
        return false;
    if (is_leaving_history(loop, history))
        return loop->launches >= (history->count - history->oldest) / 8;
    return loop->run.end - loop->run.start >= LONG_RUN &&
           (has_repeated(loop, SOME_REPEATS) || !repeats_within(loop, history));
}

/* Choosing such a loop early gets its findings out before a fault or a kill. */
static bool is_clearly_a_step(const struct loop *loop, const struct launch_history *history)
{
    return loop->run.end == history->count && has_repeated(loop, SOME_REPEATS) &&
           waits_each_time(loop, history) &&
           (has_repeated(loop, MORE_REPEATS_THAN_LAYERS) ||
            (loop->run.end - loop->run.start >= SOME_REPEATS * (uint64_t)loop->period &&
             steady_launches(loop, history) == loop->period));
}

static bool is_ready(const struct loop *loop, const struct launch_history *history,
                     enum occasion occasion)
{
    return occasion == AT_EXIT ||
           (occasion == AFTER_WAIT ? is_clearly_a_step : has_run_for_long)(loop, history);
}

/* Takes the ready loop with the most launches, unless a longer one has half as many: that is the
 * loop around it, which takes longer to show. */
static struct loop *outermost(const struct choice *choice, const struct launch_history *history,
                              enum occasion occasion)
{
    struct loop *end = choice->loops->all + choice->loops->count;
    struct loop *best = NULL;

    for (struct loop *loop = choice->loops->all; loop < end; loop++) {
        if ((!best || loop->launches > best->launches) && is_candidate(choice, history, loop) &&
            is_ready(loop, history, occasion))
            best = loop;
    }
    if (!best)
        return NULL;
    const struct loop *busiest = best;

    for (struct loop *loop = choice->loops->all; loop < end; loop++) {
        if (loop->period > best->period && is_candidate(choice, history, loop) &&
            launches_around(loop, busiest, history) >= busiest->launches / 2)
            best = loop;
    }
    return best;
}

/* The step inside a loop that is several steps, such as an epoch or the cycle of a branch; or NULL.
 * An inner loop that does not wait is only part of a step, if waits or weights mark the outer. */
static struct loop *step_inside(struct loops *loops, const struct launch_history *history,
                                struct loop *outer)
{
    if (!repeats_within(outer, history) || always_renews_pointers(outer, history))
        return NULL;
    bool was_pinned = outer->pinned;

    outer->pinned = true;
    struct loop *inner = loops_find_inner(loops, history, outer);

    outer->pinned = was_pinned;
    if (!inner || !loop_is_in_history(inner, history))
        return NULL;
    bool is_marked =
        history_waits(history, outer->run.end, outer->period) > 0 || has_layers(outer, history);

    if (is_marked && has_repeated(outer, SOME_REPEATS) && !waits_each_time(inner, history))
        return NULL;
    outer->is_epoch = true;
    if (outer->since < inner->since)
        inner->since = outer->since;
    return inner;
}

struct loop *choice_of_step(const struct choice *choice, const struct launch_history *history,
                            enum occasion occasion)
{
    struct loop *chosen = outermost(choice, history, occasion);

    for (struct loop *inner; chosen && (inner = step_inside(choice->loops, history, chosen));)
        chosen = inner;
    return chosen == choice->current || chosen == choice->chosen ? NULL : chosen;
}

bool choice_is_phase(const struct loop *loop, const struct launch_history *history,
                     const struct loop *chosen)
{
    bool is_inside = loop->run.start >= chosen->run.start && loop->run.end <= chosen->run.end;

    return !is_inside && !loop->is_epoch && has_repeated(loop, SOME_REPEATS) &&
           loop->launches >= chosen->launches / MINOR_PHASE_DIVISOR &&
           loop_is_in_history(loop, history) && !repeats_within(loop, history) &&
           (waits_each_time(loop, history) || 2 * steady_launches(loop, history) > loop->period);
}
