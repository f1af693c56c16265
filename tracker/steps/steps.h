/* Cuts the history into steps. */
#pragma once

#include "tracker/steps/loops.h"

struct step {
    struct loop *loop;
    uint64_t number; /* among the steps of its loop */
    struct launch_range launches;
    bool is_last; /* the loop ended here: it may be cut short, or run on into other work */
};

/* Zero it and set the first two members. */
struct steps {
    void (*on_step)(void *context, const struct step *step);
    void *context;
    struct loops loops;
    struct loop *chosen;   /* the latest to be taken for the step */
    struct loop *current;  /* that or another phase's; NULL between phases */
    struct loop *main;     /* the one whose steps have held the most launches */
    struct step main_step; /* its latest step of the usual length */
    uint64_t cursor;       /* where the unfinished step begins */
    uint64_t scanned;      /* the next launch to be tried as the start of a step */
    uint32_t longest;      /* look-ahead that any loop needs in order to be followed */
    uint64_t number;       /* of the latest step to begin */
};

/* Each of these may call on_step() any number of times. */
void steps_after_launch(struct steps *steps, struct launch_history *history);
void steps_after_wait(struct steps *steps, struct launch_history *history);
void steps_finish(struct steps *steps, struct launch_history *history);

/* The number of the step that a launch belongs to: 0 before the first, and an estimate for a launch
 * that has left the history. */
uint64_t steps_number_at(const struct steps *steps, const struct launch_history *history,
                         uint64_t launch);
