/* Our one thread. It enforces the deadline, and if there is a spare core it also runs the engine.
 */
#pragma once

#include <stdbool.h>

/* Whether it may run the engine. Constant once it has started. */
extern bool worker_submits;

/* Nothing may be held until this has succeeded. */
bool worker_start(void);

/* With the queue lock, after each operation that is held. Returns whether to wake the thread, which
 * is done once the lock is dropped. */
bool worker_note_hold(bool wants_polling);
void worker_wake(void);

/* Whether it has the baton. */
bool worker_is_sending(void);
