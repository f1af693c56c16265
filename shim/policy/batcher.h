/* Cuts the stream of operations into batches, with no step marks.
 *
 * Where a batch ends depends on the last few operations, so the same sequence is cut the same way
 * and falls back into step after a divergence. Three things add cuts: the start of an interval, its
 * expected end, and places where the program keeps pausing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BATCHER_PAUSE_SLOTS = 512
};

/* How the current interval between syncs should be cut. All zero: by content alone. */
struct cut_plan {
    uint32_t expected; /* its length in operations, or 0 */
    bool ramp_start;   /* short batches first, so that the GPU starts early */
    bool ramp_end;     /* short batches last, so that little is left when the sync comes */
    bool gently;       /* more of them, for a GPU that may be nearly as slow as the program */
    bool steeply;      /* fewer, for one that is several times as slow */
    bool finely;       /* the last is one operation, since sending costs the caller nothing */
};

struct pause {
    uint32_t context;
    uint16_t score;
    uint16_t cuts_left; /* until we look whether the program still pauses here */
};

struct batcher {
    uint32_t min_length;
    uint32_t max_length;
    uint32_t length;      /* of the open batch */
    uint32_t limit;       /* of the open batch */
    uint32_t carried;     /* operations that the batch before has left to it, besides `length` */
    bool is_before_pause; /* the latest operation is expected to be the last for a while */

    /* Batches that keep growing too old halve `max_length`, and for a while. */
    uint32_t halvings;
    uint32_t full_length;    /* what it was before the first */
    uint32_t overdue_length; /* of the batch that has yet to be forgiven */
    uint32_t until_forgiven; /* in timely batches of at least that length */
    uint32_t timely_batches;

    uint64_t recent; /* 16 bits for each of the last four operations */
    /* The last 64 operations, enough to tell a model's last layer from the rest. */
    uint64_t history;
    uint64_t seen;        /* operations in all */
    uint64_t last_anchor; /* as counted by `seen` */
    bool interrupted;     /* the deadline has sent part of the open batch */
    struct pause *awaited;
    struct pause pauses[BATCHER_PAUSE_SLOTS];
};

/* Adds the operation at `position` in its interval; `identity` is a hash. Returns whether the batch
 * ends with it; the caller then restarts the batcher, as it does wherever else it ends a batch. */
bool batcher_add(struct batcher *batcher, uint64_t identity, uint64_t position,
                 const struct cut_plan *plan);

/* The deadline passed after the last operation. The batch still ends where it would have. */
void batcher_note_pause(struct batcher *batcher);

/* The same for a batch that has grown too old while operations kept coming. */
void batcher_note_overdue(struct batcher *batcher);

/* The batch has come to its own end. */
void batcher_note_end(struct batcher *batcher);

static inline void batcher_restart(struct batcher *batcher)
{
    batcher->length = 0;
    batcher->carried = 0;
    batcher->interrupted = false;
    batcher->awaited = NULL;
}
