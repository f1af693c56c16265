/* Joins the tracker's stages. */
#include "tracker/steps/tracker.h"

#include <stdlib.h>

/* Set-up and autotuning loop too, so a step is not announced until it has held this many launches,
 * has a mismatch, or proves at the end to have been the main one. */
enum {
    ANNOUNCE_AFTER_LAUNCHES = 8192,
    FEWEST_STEPS = 3
};

static void announce(struct tracker *tracker, const struct step *step)
{
    step->loop->announced = true;
    tracker->announced = step->loop;
    tracker->listener.step_found(step);
}

/* Launches that are cut into steps a second time must not be counted twice. */
static void pass_on_mismatch(void *context, const struct mismatch *mismatch)
{
    struct tracker *tracker = context;
    uint64_t launch = tracker->step->launches.start + mismatch->site;

    if (launch < tracker->reported_before_recut)
        return;
    tracker->reported = launch + 1;
    if (!tracker->step->loop->announced)
        announce(tracker, tracker->step);
    tracker->listener.mismatch(mismatch);
}

static void judge_step(void *context, const struct step *step)
{
    struct tracker *tracker = context;
    struct visit visit = {
        .step = step,
        .length = (uint32_t)(step->launches.end - step->launches.start),
        .history = &tracker->history,
        .paths = &tracker->paths,
        .loops = &tracker->steps.loops,
        .allocations = tracker->allocations,
        .rules = tracker->rules,
        .on_mismatch = pass_on_mismatch,
        .context = tracker,
    };

    if (step->launches.start < tracker->judged) {
        paths_forget_since(&tracker->paths, step->launches.start);
        tracker->reported_before_recut = tracker->reported;
    }
    tracker->judged = step->launches.end;
    tracker->step = step;
    if (!step->loop->announced && step->loop->step_launches >= ANNOUNCE_AFTER_LAUNCHES)
        announce(tracker, step);
    struct launch_range onward = {step->launches.start, tracker->history.count};

    visit.path = step->is_last
                     ? paths_closest(&tracker->paths, &tracker->history, onward, &visit.length)
                     : paths_intern(&tracker->paths, &tracker->history, step->launches);
    if (visit.path)
        pointers_visit(&visit);
}

struct tracker *tracker_create(struct pointer_rules rules, struct tracker_listener listener)
{
    struct tracker *tracker = calloc(1, sizeof *tracker);

    if (!tracker)
        return NULL;
    tracker->rules = rules;
    tracker->listener = listener;
    tracker->steps.on_step = judge_step;
    tracker->steps.context = tracker;
    return tracker;
}

void tracker_destroy(struct tracker *tracker)
{
    paths_forget_since(&tracker->paths, 0);
    free(tracker);
}

void tracker_launch(struct tracker *tracker, const struct allocations *allocations,
                    const struct tracked_launch *launch)
{
    tracker->allocations = allocations;
    history_add(&tracker->history, allocations, launch);
    steps_after_launch(&tracker->steps, &tracker->history);
}

void tracker_wait(struct tracker *tracker, const struct allocations *allocations)
{
    if (tracker->history.waited)
        return;
    tracker->allocations = allocations;
    tracker->history.waited = true;
    steps_after_wait(&tracker->steps, &tracker->history);
}

void tracker_finish(struct tracker *tracker, const struct allocations *allocations)
{
    const struct steps *steps = &tracker->steps;

    tracker->allocations = allocations;
    steps_finish(&tracker->steps, &tracker->history);
    if (steps->main && steps->main != tracker->announced && steps->main_step.loop == steps->main &&
        steps->main->steps >= FEWEST_STEPS)
        announce(tracker, &steps->main_step);
}

const struct step *tracker_latest_step(const struct tracker *tracker)
{
    const struct steps *steps = &tracker->steps;

    return steps->main && steps->main->announced && steps->main_step.loop == steps->main
               ? &steps->main_step
               : NULL;
}
