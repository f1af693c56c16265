/* Cuts the history into steps.
 *
 * Once a loop is chosen, the history is cut from where that loop began. A step runs from one
 * opening of the loop to the next, whatever branches lie between. When the program leaves the loop,
 * nothing is a step until the whole body of that loop, or of another phase's, comes by.
 */
#include "tracker/steps/steps.h"

#include "tracker/steps/choice.h"

enum {
    LAUNCHES_PER_DECISION = 256,
    TELLING_BODY = 3,
    TELLING_REPEATS = 8,
};

/* A step that grows longer than this means that the program has left the loop. */
static uint64_t longest_step(const struct loop *loop)
{
    return 4 * (uint64_t)loop->period + 64;
}

static bool opens_step(const struct loop *loop, const struct launch_history *history,
                       uint64_t launch)
{
    const struct opening *opening = &loop->opening;
    const struct past_launch *first = history_at(history, launch);

    return launch + opening->length <= history->count && first->kernel == opening->kernel &&
           (first->follows_wait || !opening->needs_wait) &&
           history_hash(history, launch, opening->length) == opening->hash;
}

static void repin(struct steps *steps, struct loop **role, struct loop *loop)
{
    struct loop *former = *role;

    *role = loop;
    if (former)
        former->pinned =
            former == steps->current || former == steps->main || former == steps->chosen;
    if (loop)
        loop->pinned = true;
}

/* A loop's launches inside a step belong to that step, and must not count towards replacing it. */
static void discount_inner_loops(struct steps *steps)
{
    for (uint32_t i = 0; i < steps->loops.count; i++) {
        struct loop *loop = &steps->loops.all[i];

        if (loop->period <= steps->current->period)
            loop->launches = 0;
    }
}

static void close_step(struct steps *steps, struct launch_history *history, uint64_t end,
                       bool is_last)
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

static void leave_loop(struct steps *steps, struct launch_history *history, uint64_t limit)
{
    uint64_t usual_end = steps->cursor + steps->current->period;

    if (history_at(history, steps->cursor)->kernel == steps->current->opening.kernel)
        close_step(steps, history, usual_end < limit ? usual_end : limit, true);
    steps->current->launches = 0;
    repin(steps, &steps->current, NULL);
}

static bool is_body_at(const struct loop *loop, const struct launch_history *history,
                       uint64_t launch)
{
    return loop->opening.length > 0 && launch + loop->period <= history->count &&
           opens_step(loop, history, launch) &&
           history_hash(history, launch, loop->period) == loop->opening.body_hash;
}

/* How many launches show that the program has come back to a loop from other work. */
static uint32_t launches_to_resume(const struct loop *loop)
{
    return loop->period >= TELLING_BODY || loop->opening.had_waits ? loop->period
                                                                   : TELLING_REPEATS * loop->period;
}

/* A short body can match by chance, so it must also wait for the GPU as before, or else repeat. */
static bool resumes_at(const struct loop *loop, const struct launch_history *history,
                       uint64_t launch)
{
    for (uint32_t done = 0; done < launches_to_resume(loop); done += loop->period)
        if (!is_body_at(loop, history, launch + done))
            return false;
    return loop->period >= TELLING_BODY || !loop->opening.had_waits ||
           history_waits(history, launch + loop->period, loop->period) > 0;
}

/* Whether the steps before this launch are complete, and it does not open another of their kind. */
static bool is_between_phases(const struct steps *steps, const struct launch_history *history,
                              uint64_t launch)
{
    const struct loop *loop = steps->current;

    if (!loop)
        return true;
    return (launch == steps->cursor ||
            (launch == steps->cursor + loop->period && is_body_at(loop, history, steps->cursor))) &&
           !opens_step(loop, history, launch);
}

/* The loop to turn to at this launch, or NULL. Only the chosen one interrupts a shorter one. */
static struct loop *loop_at(struct steps *steps, const struct launch_history *history,
                            uint64_t launch)
{
    bool is_free = is_between_phases(steps, history, launch);
    struct loop *found = NULL;

    if ((is_free || steps->current->period < steps->chosen->period) &&
        resumes_at(steps->chosen, history, launch))
        return steps->chosen;
    for (uint32_t i = 0; is_free && i < steps->loops.count; i++) {
        struct loop *loop = &steps->loops.all[i];

        if ((!found || loop->period > found->period) && resumes_at(loop, history, launch))
            found = loop;
    }
    return found;
}

/* A branch may run the opening's kernels again, soon after it. */
static bool is_long_enough(const struct loop *loop, uint64_t length)
{
    return length >= loop->opening.spacing && length > loop->period / 4 &&
           (length > 1 || loop->period == 1);
}

static void scan_launch(struct steps *steps, struct launch_history *history, uint64_t launch)
{
    struct loop *loop = steps->current;
    struct loop *next = loop_at(steps, history, launch);
    uint64_t length = launch - steps->cursor;

    if (next) {
        if (loop && (length == 0 || length == loop->period))
            close_step(steps, history, launch, false);
        else if (loop)
            leave_loop(steps, history, launch);
        repin(steps, &steps->current, next);
        steps->cursor = launch;
        steps->number = next->steps++;
    } else if (loop && length > longest_step(loop)) {
        leave_loop(steps, history, launch);
        steps->scanned = steps->cursor;
    } else if (loop && (length == 0 || is_long_enough(loop, length)) &&
               opens_step(loop, history, launch)) {
        close_step(steps, history, launch, false);
        steps->number = loop->steps++;
    }
}

/* How many launches it takes to tell whether the first of them begins a step. */
static uint32_t lookahead(const struct steps *steps, const struct launch_history *history)
{
    return steps->current == steps->chosen && !is_between_phases(steps, history, steps->scanned)
               ? steps->chosen->opening.length
               : steps->longest;
}

static void follow(struct steps *steps, struct launch_history *history, bool is_final)
{
    while (steps->chosen &&
           steps->scanned + (is_final ? 1 : lookahead(steps, history)) <= history->count)
        scan_launch(steps, history, steps->scanned++);
}

/* Walks back from the loop's earliest run in reach, over steps of a likely length, to the first. */
static uint64_t first_step(const struct loop *loop, const struct launch_history *history,
                           uint64_t floor)
{
    struct launch_range run = loop->run;
    bool found = false;

    if (loop->since >= floor)
        run = (struct launch_range){loop->since, loop->since + 2 * (uint64_t)loop->period};
    uint64_t first = run.end;

    for (uint64_t launch = first; launch-- > floor && first - launch <= longest_step(loop);) {
        if (!opens_step(loop, history, launch))
            continue;
        if (found && !loop->opening.spacing && first - launch < loop->period / 4)
            break;
        /* Identical layers all look like the opening, so count from where the run began. */
        if (loop->opening.spacing &&
            (launch < run.start || (launch - run.start) % loop->period != 0))
            continue;
        first = launch;
        found = true;
    }
    return first > floor ? first : floor;
}

static void admit(struct steps *steps, const struct launch_history *history, struct loop *loop)
{
    if (loop->opening.length == 0)
        loop_find_opening(loop, &steps->loops, history);
    if (launches_to_resume(loop) > steps->longest)
        steps->longest = launches_to_resume(loop);
}

/* Lets the program's other phases be followed too, and returns the loop that comes first. */
static struct loop *admit_phases(struct steps *steps, const struct launch_history *history,
                                 struct loop *chosen, uint64_t floor)
{
    struct loop *first = chosen;

    admit(steps, history, chosen);
    for (struct loop *loop = steps->loops.all; loop < steps->loops.all + steps->loops.count;
         loop++) {
        if (!choice_is_phase(loop, history, chosen))
            continue;
        admit(steps, history, loop);
        if (loop->since >= floor && loop->since < first->since && loop->run.end <= chosen->since)
            first = loop;
    }
    return first;
}

static void reconsider(struct steps *steps, struct launch_history *history, enum occasion occasion)
{
    struct choice choice = {&steps->loops, steps->chosen, steps->current, steps->main,
                            steps->cursor};
    struct loop *loop = choice_of_step(&choice, history, occasion);

    if (!loop)
        return;
    if (steps->current)
        leave_loop(steps, history, history->count);

    /* Launches that were cut into smaller steps are cut again. */
    bool is_longest = !steps->main || loop->period > steps->main->period;
    uint64_t floor = is_longest ? loop->followed_until : steps->cursor;

    floor = floor > history->oldest ? floor : history->oldest;
    repin(steps, &steps->chosen, loop);
    repin(steps, &steps->current, admit_phases(steps, history, loop, floor));
    steps->cursor = steps->scanned = first_step(steps->current, history, floor);
    follow(steps, history, false);
}

void steps_after_launch(struct steps *steps, struct launch_history *history)
{
    loops_update(&steps->loops, history);
    follow(steps, history, false);
    if (history->count % LAUNCHES_PER_DECISION == 0)
        reconsider(steps, history, AFTER_LAUNCHES);
}

void steps_after_wait(struct steps *steps, struct launch_history *history)
{
    reconsider(steps, history, AFTER_WAIT);

    /* This wait may report a fault, and then no next step would come to close this one. */
    const struct loop *loop = steps->current;

    if (loop && loop == steps->chosen && loop->opening.follows_wait &&
        history->count - steps->cursor == loop->period && steps->scanned > steps->cursor &&
        is_body_at(loop, history, steps->cursor)) {
        close_step(steps, history, history->count, false);
        steps->scanned = steps->cursor;
    }
}

void steps_finish(struct steps *steps, struct launch_history *history)
{
    reconsider(steps, history, AT_EXIT);
    follow(steps, history, true);
    if (steps->current)
        leave_loop(steps, history, history->count);
}

uint64_t steps_number_at(const struct steps *steps, const struct launch_history *history,
                         uint64_t launch)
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
