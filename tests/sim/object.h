/* What handles point to. The memory of an object is only ever used again for its own kind, most
 * recent first: handle values come back, and a stale pointer is always safe to read. */
#pragma once

#include "tests/sim/sim.h"

enum kind {
    CONTEXT,
    STREAM,
    EVENT,
    MODULE,
    FUNCTION,
    LIBRARY,
    KERNEL,
    PHYSICAL_MEMORY,
    GRAPH,
    NODE,
    EXEC,
    KIND_COUNT
};

/* The first member of every object. */
struct object {
    const void *handle;
    enum kind kind;
    uint64_t serial;   /* 0 once the handle is invalid */
    CUcontext context; /* the one that it dies with, if any */
    struct object *next_spare;
    UT_hash_handle hh;
};

void *object_create(enum kind kind, size_t bytes, CUcontext context);
bool object_is(const void *handle, enum kind kind);

/* Any one object of this kind that dies with the context, or NULL. */
void *object_of(CUcontext context, enum kind kind);

/* Destroying is retiring the handle, then recycling the memory. */
void object_destroy(struct object *object);
void object_retire(struct object *object);
void object_recycle(struct object *object);

#define REQUIRE_HANDLE(handle, kind) REQUIRE(object_is(handle, kind), CUDA_ERROR_INVALID_HANDLE)
