/* The program's own stream captures. While any is under way, nothing is held. */
#pragma once

#include <cuda.h>
#include <stdint.h>

/* Before a call that may bring the stream into a capture, and after its flush. */
void captures_note_may_join(CUstream stream);

/* The stream is no longer capturing, if it was. */
void captures_note_end(CUstream stream);

/* How many captures have begun so far. */
uint64_t captures_begun(void);

/* A context's captures end with it. Those after the first `begun` are in a new context that has
 * been given the same handle. */
void captures_note_context_end(CUcontext context, uint64_t begun);
