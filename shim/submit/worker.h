/* A queue's thread. It enforces the deadline, and if there is a spare core it also sends batches as
 * they are posted. Each queue has its own, since the driver may block it for long. */
#pragma once

#include "shim/submit/queue.h"

/* Nothing may be held in the queue until this has succeeded. */
bool worker_start(struct queue *queue);

/* With the queue's lock, after each operation that is held. Returns whether to call worker_wake(),
 * which is done once the lock is dropped. */
bool worker_note_hold(struct queue *queue, bool wants_polling);
void worker_wake(struct queue *queue);

/* Waits for the worker to reach a fence that has been posted, so that this thread cannot be blocked
 * in the driver. Returns false once the driver has accepted nothing for `patience_ns`. */
bool worker_await(struct fence fence, uint64_t patience_ns);
