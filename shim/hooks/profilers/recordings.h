/* Standing aside while a profiler records.
 *
 * A profiler gives each kernel to the call that launched it, and to the operator or range that was
 * open on that thread. A held kernel is launched later, by another call and perhaps another thread.
 * So while there is a recording, nothing is held. Any thread may call these, also before CUDA
 * starts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the knobs, which must have been read, ask us to give way to profilers. */
bool recordings_matter(void);

/* Sends what is held. A key is any number but 0. Returns false if it had begun already. */
bool recordings_begin(uint64_t key);

/* Ends those whose keys equal `key` in the bits of `mask`. */
void recordings_end(uint64_t key, uint64_t mask);

/* Only the first call in a process says anything. */
void recordings_announce(const char *profiler);
