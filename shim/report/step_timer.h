/* Times the program's steps from its own launches and waits, whatever cgshim does with them.
 *
 * Any thread may call the hooks. None takes a lock, and until step_timer_start() no step is
 * timed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shim/report/timing.h"

/* Exact timing costs more, and suits only launches that are all forwarded. */
void step_timer_start(bool times_launches_exactly);
bool step_timer_is_on(void);

/* Round a launch. The second takes what the first has returned. */
uint64_t step_timer_begin_launch(const void *kernel);
void step_timer_end_launch(uint64_t begun_ns);

/* For holding a memset or a copy, which can wait for room as a launch does, but is no part of a
 * step's cycle. It ends as a launch does. */
uint64_t step_timer_begin_transfer(void);

/* Held work has waited so long for room on the GPU. */
void step_timer_note_throttled(uint64_t waited_ns);

/* Handles with the same identity count as one kernel, as cuDNN's for each sequence length should.
 * It is wanted once for each, after a launch has succeeded. */
bool step_timer_wants_identity(const void *kernel);
void step_timer_identify(const void *kernel, const void *identity);

/* Round a driver call that may wait for the GPU. */
void step_timer_begin_wait(const char *call);
void step_timer_end_wait(bool has_succeeded);

enum query_answer {
    QUERY_BUSY,
    QUERY_EVENT_DONE,
    QUERY_STREAM_DONE, /* as good as a sync */
};

/* After a query. A thread that hears "busy" more than once and then "done", and launches nothing
 * meanwhile, has waited for the GPU. */
void step_timer_note_query(const void *subject, enum query_answer answer);

/* The caller keeps readers apart, and says how many launches have been forwarded. */
void step_timer_read(struct timing *timing, uint64_t forwarded);
