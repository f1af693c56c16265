/* An actor owns streams, buffers and code that no other touches. One thread plays it at a time.
 *
 * The rule that keeps a program free of races: each buffer belongs to the stream that used it last,
 * and another stream must claim it first. */
#pragma once

#include "tests/programs/program.h"
#include "tests/stress/dice.h"

enum stream_slot {
    NON_BLOCKING,
    OTHER_NON_BLOCKING,
    BLOCKING,
    OTHER_BLOCKING,
    CREATED_STREAMS,
    LEGACY = CREATED_STREAMS,
    PER_THREAD,
    STREAMS
};

enum memory_kind {
    PLAIN,
    PITCHED,
    MANAGED,
    PINNED,
    POOLED,
    MEMORY_KINDS
};

enum {
    BUFFERS = 5
};

struct buffer {
    CUdeviceptr address;
    enum memory_kind kind;
    enum stream_slot owner;
    CUevent last_use;
    bool is_recorded; /* in that event, and not used since */
};

struct actor {
    CUcontext context;
    CUmodule module;
    CUlibrary library;
    CUstream streams[STREAMS];
    CUevent events[2]; /* the second measures time */
    enum {
        BY_UNTIMED_EVENT,
        BY_TIMING_EVENT,
        BY_NEW_EVENT,
        WAYS_TO_CLAIM
    } claims;
    bool keeps_to_device;
    struct buffer buffers[BUFFERS];
    struct {
        CUgraphExec exec;
        struct buffer *target, *source;
    } own_graph;
    uint32_t *mirror;  /* pinned; it goes with the first buffer, as do the module's variables */
    uint32_t *table;   /* pinned, and never written again */
    uint32_t observed; /* by host functions, in the mirror */
    uint32_t digest;   /* of every returned code, and all that was read back */
    uint32_t launches;
    uint32_t surprises;
};

/* Print each call and its code to standard error. */
extern bool tracing;

/* Held for a capture, and for the calls that would spoil another thread's. */
extern pthread_mutex_t whole_context;

/* All put the code in the digest. It is a surprise if DO or WAIT fails. */
#define TRY(actor, call) actor_note(actor, call, "call " #call, true)
#define DO(actor, call) actor_note(actor, call, "call " #call, false)
#define WAIT(actor, call) actor_note(actor, call, "wait " #call, false)
void actor_note(struct actor *actor, CUresult result, const char *call, bool may_fail);

void actor_create(struct actor *actor, CUcontext context, struct dice *dice, bool keeps_to_device);

/* Reads all its buffers into the digest. */
void actor_finish(struct actor *actor);

/* Orders later work on the stream after all work on the buffer, and returns its address. */
CUdeviceptr actor_claim(struct actor *actor, struct buffer *buffer, enum stream_slot stream);

/* Takes every buffer away from a stream that is about to be out of reach. */
void actor_vacate(struct actor *actor, enum stream_slot stream);

void actor_create_stream(struct actor *actor, enum stream_slot stream);
void actor_load_module(struct actor *actor);
void actor_load_library(struct actor *actor);
void actor_allocate(struct actor *actor, struct buffer *buffer, struct dice *dice);
void actor_free(struct actor *actor, struct buffer *buffer);
void actor_drop_graph(struct actor *actor);
void actor_read(struct actor *actor, struct buffer *buffer);
