/* Runs the engine: takes batches from the queue and gives them to the driver. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

/* For engine_catch_up(): the caller's work does not depend on any stream. */
#define NO_STREAM ((CUstream)0xf)

/* With the baton. Sends whole batches until the tail has reached `position`. With `may_wait`, it
 * may wait for the GPU to fall idle, in order to build a graph. */
void engine_drain(uint64_t position, bool may_wait);

/* Returns once the tail has reached `position`, running the engine if nobody else is.
 *
 * The driver may block on held work, where without us it would have blocked only the thread that
 * launched it. So if the engine stands still, and nothing held precedes work on `stream`, this
 * returns early. A NULL `stream` always waits. */
void engine_catch_up(uint64_t position, CUstream stream, bool may_wait);

/* Whether this thread is waiting in engine_catch_up(). Only a signal handler can find it so. */
bool engine_is_waiting(void);
