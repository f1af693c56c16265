/* Decides which loop is the program's step, and cuts the history into steps.
 *
 * The first loop to show is seldom the step: it is set-up, or identical layers. So the choice
 * waits until a loop has run for long, or has run a few times and ends in a wait for the GPU, or
 * the program ends. Waiting loses nothing, because the history is then cut from where that loop
 * began. A step runs from one opening of the loop to the next, whatever branches lie between.
 */
#include "tracker/steps.h"

enum {
    LONG_RUN_LAUNCHES = HISTORY_LAUNCHES / 8,
    LONG_RUN_POINTERS = HISTORY_POINTERS / 2,
    LONG_RUN_REPEATS = 3,
    REPEATS_BEFORE_WAIT = 8,
    LAUNCHES_PER_DECISION = 256,
};

/* A step that grows longer than this means that the program has left the loop. */
static uint64_t longest_step(const struct loop *loop)
{
    return 4 * (uint64_t)loop->period + 64;
}

static bool opens_step(const struct loop *loop, const struct history *history, uint64_t launch)
{
    const struct opening *opening = &loop->opening;
    const struct past_launch *first = history_at(history, launch);

    return first->kernel == opening->kernel && (first->follows_wait || !opening->needs_wait) &&
           launch + opening->length <= history->count &&
           history_hash(history, launch, opening->length) == opening->hash;
}

static void repin(struct steps *steps, struct loop **role, struct loop *loop)
{
    struct loop *former = *role;

    *role = loop;
    if (former)
        former->pinned = former == steps->current || former == steps->main;
    if (loop)
        loop->pinned = true;
}

/* What ran inside a step is explained, and must not add up to a rival. */
static void discount_inner_loops(struct steps *steps)
{
    for (uint32_t i = 0; i < steps->loops.count; i++) {
        struct loop *loop = &steps->loops.all[i];

        if (loop->period <= steps->current->period)
            loop->launches = loop->pointers = 0;
    }
}

static void close_step(struct steps *steps, struct history *history, uint64_t end, bool is_last)
{
    struct loop *loop = steps->current;
    struct step step = {loop, steps->number, {steps->cursor, end}, is_last};

    steps->cursor = loop->followed_until = end;
    if (step.launches.start == end || step.launches.start < history->oldest)
        return;
    for (uint64_t i = step.launches.start; i < end; i++)
        history->launches[i % HISTORY_LAUNCHES].step = step.number;
    loop->step_launches += end - step.launches.start;
    if (!steps->main || loop->step_launches > steps->main->step_launches)
        repin(steps, &steps->main, loop);
    if (loop == steps->main && end - step.launches.start == loop->period)
        steps->main_step = step;
    if (!is_last)
        discount_inner_loops(steps);
    steps->on_step(steps->context, &step);
}

static void leave_loop(struct steps *steps, struct history *history)
{
    uint64_t usual_end = steps->cursor + steps->current->period;

    if (history_at(history, steps->cursor)->kernel == steps->current->opening.kernel)
        close_step(steps, history, usual_end < history->count ? usual_end : history->count, true);
    steps->current->launches = steps->current->pointers = 0;
    repin(steps, &steps->current, NULL);
}

static void follow_loop(struct steps *steps, struct history *history)
{
    while (steps->current && steps->scanned + steps->current->opening.length <= history->count) {
        struct loop *loop = steps->current;
        uint64_t launch = steps->scanned++;
        uint64_t length = launch - steps->cursor;

        if (length > longest_step(loop)) {
            leave_loop(steps, history);
        } else if ((length == 0 || length >= loop->opening.spacing) &&
                   opens_step(loop, history, launch)) {
            close_step(steps, history, launch, false);
            steps->number = loop->steps++;
        }
    }
}

/* Walks back from the loop's latest run, over steps of a likely length, to the first. */
static uint64_t first_step(const struct loop *loop, const struct history *history, uint64_t floor)
{
    uint64_t first = loop->run.end;
    bool found = false;

    for (uint64_t launch = first; launch-- > floor && first - launch <= longest_step(loop);) {
        if (!opens_step(loop, history, launch))
            continue;
        if (found && !loop->opening.spacing && first - launch < loop->period / 4)
            break;
        /* Identical layers all look like the opening, so count from where the run began. */
        if (loop->opening.spacing &&
            (launch < loop->run.start || (launch - loop->run.start) % loop->period != 0))
            continue;
        first = launch;
        found = true;
    }
    return first;
}

static void enter_loop(struct steps *steps, struct history *history, struct loop *loop)
{
    if (steps->current)
        leave_loop(steps, history);

    /* Launches that were cut into smaller steps are cut again. */
    bool is_longest = !steps->main || loop->period > steps->main->period;
    uint64_t floor = is_longest ? loop->followed_until : steps->cursor;

    if (loop->opening.length == 0)
        loop_find_opening(loop, &steps->loops, history);
    repin(steps, &steps->current, loop);
    steps->cursor = first_step(loop, history, floor > history->oldest ? floor : history->oldest);
    steps->scanned = steps->cursor;
    follow_loop(steps, history);
}

/* Whether a loop may take over: it contains the current step, or has run on after its end. */
static bool is_rival(const struct steps *steps, const struct history *history,
                     const struct loop *loop)
{
    const struct loop *current = steps->current;

    if (loop == current || loop->launches < 2 * (uint64_t)loop->period ||
        !loop_is_in_history(loop, history))
        return false;
    if (current && loop->period <= current->period)
        return loop->run.end >=
               steps->cursor + current->period + current->opening.length + loop->launches / 2;
    return loop->run.end > loop->followed_until;
}

static bool has_run_for_long(const struct loop *loop, const struct history *history)
{
    (void)history;
    return (loop->launches >= LONG_RUN_LAUNCHES || loop->pointers >= LONG_RUN_POINTERS) &&
           loop->launches >= LONG_RUN_REPEATS * (uint64_t)loop->period;
}

static bool has_run_up_to_wait(const struct loop *loop, const struct history *history)
{
    return loop->run.end == history->count &&
           loop->launches >= REPEATS_BEFORE_WAIT * (uint64_t)loop->period &&
           (loop_waits_each_time(loop, history) || loop_reuses_pointers(loop, history));
}

static bool has_run(const struct loop *loop, const struct history *history)
{
    (void)history;
    return loop->launches > 0;
}

typedef bool ripeness(const struct loop *loop, const struct history *history);

static bool is_candidate(const struct steps *steps, const struct history *history,
                         const struct loop *loop, ripeness *is_ripe)
{
    return is_rival(steps, history, loop) && is_ripe(loop, history) &&
           !loop_is_several_steps(loop, history);
}

/* Takes the ripe loop with the most launches, unless a longer one has half as many: that is the
 * step around it, which takes longer to show. */
static void choose_loop(struct steps *steps, struct history *history, ripeness *is_ripe)
{
    struct loop *end = steps->loops.all + steps->loops.count;
    struct loop *best = NULL;

    for (struct loop *loop = steps->loops.all; loop < end; loop++) {
        if ((!best || loop->launches > best->launches) &&
            is_candidate(steps, history, loop, is_ripe))
            best = loop;
    }
    if (!best)
        return;
    uint64_t enough = best->launches / 2;

    for (struct loop *loop = steps->loops.all; loop < end; loop++) {
        if (loop->period > best->period && loop->launches >= enough &&
            is_candidate(steps, history, loop, has_run))
            best = loop;
    }
    enter_loop(steps, history, best);
}

void steps_after_launch(struct steps *steps, struct history *history)
{
    loops_update(&steps->loops, history);
    follow_loop(steps, history);
    if (history->count % LAUNCHES_PER_DECISION == 0)
        choose_loop(steps, history, has_run_for_long);
}

void steps_after_wait(struct steps *steps, struct history *history)
{
    choose_loop(steps, history, has_run_up_to_wait);

    /* This wait may report a fault, and then no next step would come to close this one. */
    const struct loop *loop = steps->current;

    if (loop && loop->opening.follows_wait && history->count - steps->cursor == loop->period) {
        close_step(steps, history, history->count, false);
        steps->scanned = steps->cursor;
    }
}

void steps_finish(struct steps *steps, struct history *history)
{
    choose_loop(steps, history, has_run);
    if (steps->current)
        leave_loop(steps, history);
}

uint64_t steps_number_at(const struct steps *steps, const struct history *history, uint64_t launch)
{
    if (launch >= steps->cursor)
        return steps->number;
    if (launch >= history->oldest)
        return history_at(history, launch)->step;
    const struct step *known = &steps->main_step;

    if (!known->loop || launch >= known->launches.start)
        return known->number;
    uint64_t period = known->launches.end - known->launches.start;
    uint64_t steps_back = (known->launches.start - launch + period - 1) / period;

    return known->number > steps_back ? known->number - steps_back : 0;
}
