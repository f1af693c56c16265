/* The device memory that realigned launches run in: one block for each stream. */
#pragma once

#include <cuda.h>
#include <stdint.h>

struct staging;

/* Gives the calling thread a block of at least `bytes` to itself, or NULL if there is no memory. */
struct staging *staging_acquire(CUstream stream, uint64_t bytes, CUdeviceptr *base);
void staging_release(struct staging *staging);

/* With the context borrowed, before a stream is destroyed. Its block goes to a later stream. */
void staging_forget_stream(CUstream stream);

/* A context's blocks end with it. */
void staging_forget_context(CUcontext context);
