/* Stream capture. A call that breaks one of its rules also invalidates the capture. */
#pragma once

#include "tests/sim/stream.h"

/* The id of the capture that the stream is in, or 0. */
uint64_t capture_id(CUstream stream);

/* Adds a node for the operation, and takes over its reference. */
CUresult capture_op(CUstream stream, struct op *op);

/* The stream waits for an event that was recorded in a capture. */
CUresult capture_join(CUstream stream, uint64_t id, const struct node_set *frontier);

/* The stream is being destroyed. */
void capture_forget(CUstream stream);

/* Returns `error`. */
CUresult capture_invalidate(struct capture *capture, CUresult error);

/* The legacy stream is out of use while a blocking stream captures, as is an invalidated stream. */
CUresult capture_check_use(CUstream stream);

/* For calls that the capture mode may ban, even in other threads. */
CUresult capture_check_unsafe_call(void);

/* For calls that cannot be captured. */
CUresult capture_forbid_on(CUstream stream);
CUresult capture_forbid_in(CUcontext context);
