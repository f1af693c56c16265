/* The program's own pauses, during which nothing is held in any thread.
 *
 * They nest, and one thread may end another's. Any thread may call these at any time: before CUDA
 * starts, in a forked child, or in a stream's host function. */
#pragma once

/* Returns when the driver has the work that was held, except on a stream where it is blocked. That
 * work follows as soon as it can, and still before anything later. */
void pause_begin(void);

/* Does nothing unless a pause has begun. */
void pause_end(void);
