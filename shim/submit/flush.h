/* To flush is to give all held work to the driver, and to wait until those calls have returned. It
 * never means waiting for the GPU. `stream` is as for engine_catch_up(). */
#pragma once

#include "shim/queue/op.h"
#include "shim/submit/execute.h"

void flush(struct flush_cause *cause, CUstream stream);

/* Before a call that waits for the GPU. */
void flush_for_wait(struct flush_cause *cause, CUstream stream);

/* Before the record of an event that measures time. */
void flush_for_timer(struct flush_cause *cause, CUstream stream);

/* Before a launch that is forwarded. It is no cut of its own in the dump. */
void flush_for_launch(struct flush_cause *cause, CUstream stream);

/* Leaves the sending to our thread. Returns the position that the tail will reach. */
uint64_t flush_in_background(struct flush_cause *cause);

/* Closes the gate, flushes and takes the baton: nothing is held or sent until flush_resume(). */
void flush_and_pause(struct flush_cause *cause);
void flush_resume(void);
