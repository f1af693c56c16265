/* Drops what depends on something that is about to end or change. */
#pragma once

#include "shim/state/configs.h"
#include "shim/state/registry.h"

/* These need flush_and_pause(): for all work, or for the kernel's. */
void invalidate_everything(const char *cause);
void invalidate_module(CUmodule module);
void invalidate_library(CUlibrary library);
void invalidate_graphs_of_kernel(struct code code);
void invalidate_kernel(struct code code);

/* During a bypass. Returns whether we knew any of its streams. */
bool invalidate_context(CUcontext context);

/* After a flush of the stream, with the builder kept off and the context borrowed. */
void invalidate_stream(CUstream stream);

/* After a flush. */
void invalidate_memory(const struct allocation *freed);
void invalidate_at_exit(void);

/* Gives the memory of all graphs back to the driver. Returns whether there was any. */
bool invalidate_graphs(void);
