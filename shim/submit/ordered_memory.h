/* Stream-ordered memory. A free is held in the queue that the thread is launching on, until an
 * allocation takes its memory over or a flush releases it: see held_frees.h. */
#pragma once

#include "shim/submit/queue.h"

/* `pool` is NULL for the device's current one. Returns whether a held free has served it. */
bool ordered_memory_reuse(struct flush_cause *cause, CUdeviceptr *address, size_t size,
                          CUmemoryPool pool, CUstream stream);

/* The driver has made this allocation in device memory, outside any capture. */
void ordered_memory_note(CUdeviceptr address, size_t size, CUmemoryPool pool, CUstream stream);

/* Returns whether the free is held. If not, the program's own call follows after a flush. */
bool ordered_memory_free(struct flush_cause *cause, CUdeviceptr address, CUstream stream);

/* It is being freed by another call. */
void ordered_memory_forget(CUdeviceptr address);

/* A pool or its settings may have changed, so no allocation made so far is used again. */
void ordered_memory_forget_all(void);

/* After each attempt at any allocation. Returns whether held frees may have been in its way, so
 * that it is worth another. */
bool ordered_memory_make_room(bool is_out_of_memory);
