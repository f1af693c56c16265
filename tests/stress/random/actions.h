/* What a script can make an actor do. */
#pragma once

#include "tests/stress/random/actor.h"

/* One performance of an action. */
struct cue {
    struct actor *actor;
    enum stream_slot stream;
    struct buffer *target, *source; /* never the same */
    struct dice fixed;              /* rolls alike in every step */
    struct dice drifting;           /* may roll otherwise from step to step */
};

#define ACTION(name, ...) void name(struct cue *cue);
#include "tests/stress/random/actions.def"
#undef ACTION

static inline CUstream cue_stream(const struct cue *cue)
{
    return cue->actor->streams[cue->stream];
}

static inline CUdeviceptr cue_claim(const struct cue *cue, struct buffer *buffer)
{
    return actor_claim(cue->actor, buffer, cue->stream);
}

CUfunction module_kernel(const struct actor *actor, const char *name);
CUkernel library_kernel(const struct actor *actor, const char *name);

/* Mixes `count` words at `from` into those at `to`. */
void launch_absorb(struct cue *cue, CUdeviceptr to, CUdeviceptr from, uint32_t count);

/* For kernels that take a thread for each word. */
void launch_named(struct cue *cue, const char *name, void **arguments);
