/* Drops what depends on something that is about to end or change. */
#pragma once

#include "shim/queue/op.h"

/* These need the engine paused. */
void invalidate_everything(const char *cause);
void invalidate_at_exit(void);
void invalidate_module(CUmodule module);
void invalidate_library(CUlibrary library);
void invalidate_kernel(struct code code);
void invalidate_stream(CUstream stream);

/* These take the baton themselves, after a flush. The first tells whether we knew any stream. */
bool invalidate_context(CUcontext context);
void invalidate_memory(uint64_t base, uint64_t size);

/* Gives the memory of all graphs back to the driver. Returns whether there was any. */
bool invalidate_graphs(void);
