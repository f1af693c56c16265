/* Builds pending graphs at a moment when that can do no harm.
 *
 * Instantiating may wait for running kernels, and other threads' launches then wait with it. If a
 * running kernel is waiting for one of those, the program hangs. So graphs are built only while
 * every stream of the device is idle and nothing is on its way to one. To get there, the builder
 * holds back all submissions for a bounded time. A stream that always has more work than that is
 * drained first: only its own next submission waits, which would have queued behind that work. */
#pragma once

#include "shim/queue/op.h"

/* With the context borrowed, before `batch` is sent. Given the count of threads that wait for that
 * batch, it gives the GPU time to finish while there are none. Returns whether it built any. */
bool builder_run_before(const struct batch *batch, const atomic_uint *waiters);

/* Before work goes to a stream: drains it and builds, if it has been keeping graphs from being
 * built. The first needs the context borrowed, and gives up once there are `waiters`. */
void builder_drain_before_batch(struct stream_key stream, const atomic_uint *waiters);
void builder_drain_before_call(CUstream stream);

/* After a call that waited for the GPU. */
void builder_run_after_wait(void);

/* Brackets any call that puts work on a stream, or forgets a stream. */
void builder_keep_off(void);
void builder_allow(void);

/* With the context borrowed. Returns whether there were any. */
bool builder_destroy_retired(void);

/* A region that the program times must not pay for a build. */
void builder_note_timer_started(void);
void builder_note_timer_read(void);

/* For good, with one warning. `why` completes "no more graphs: ". */
void builder_disable(const char *why);
bool builder_is_disabled(void);
