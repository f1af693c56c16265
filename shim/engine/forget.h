/* Drops what depends on something that is about to end or change. */
#pragma once

#include "shim/engine/op.h"

/* These need the engine paused. */
void forget_everything(const char *cause);
void forget_at_exit(void);
void forget_module(CUmodule module);
void forget_library(CUlibrary library);
void forget_kernel(struct code code);
void forget_stream(CUstream stream);

/* These take the baton themselves, after a flush. The first tells whether we knew any stream. */
bool forget_context(CUcontext context);
void forget_memory(uint64_t base, uint64_t size);

/* Gives the memory of all graphs back to the driver. Returns whether there was any. */
bool forget_graphs(void);
