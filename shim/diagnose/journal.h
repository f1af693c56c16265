/* What the program has done, in order, for a thread of ours to show to the tracker a little later.
 *
 * Tracking a launch or a block touches many cache lines that the program has evicted since the
 * last. Appending here touches the next few. Any thread may call these. */
#pragma once

#include "shim/diagnose/timeline.h"
#include "tracker/memory/block_log.h"

enum journal_kind {
    JOURNAL_LAUNCH,
    JOURNAL_BLOCK,
    JOURNAL_UPLOAD,
    JOURNAL_FLUSH,
    JOURNAL_SEND,
};

struct journal_entry {
    enum journal_kind kind;
    uint32_t data_size;
    union {
        struct {
            const struct kernel *kernel;
            uint32_t copied_count; /* the data are so many bases, and then the arguments */
        } launch;
        struct {
            struct block_change change;
            struct moment when;
            enum pool_name pool;
        } block;
        struct {
            uint64_t to, bytes;
            const struct backtrace *stack;
        } upload;
        struct {
            const char *call;
            const struct backtrace *stack;
            uint64_t time_ns;
            bool waits;
        } flush;
        struct timeline_send send;
    };
    uint64_t data[];
};

/* `handle` is given each entry once, under the reader's lock. */
void journal_start(void (*handle)(const struct journal_entry *entry));

/* The caller fills in the entry and then commits it, with no other call between. */
struct journal_entry *journal_reserve(enum journal_kind kind, uint32_t data_size);
void journal_commit(void);

/* Returns once all that was committed has been handled. Within `handle` it does nothing. */
void journal_catch_up(void);

/* The same, but only while the run is short: one that is killed may be over before our thread has
 * looked. In a long run it would cost much, since the tracker's data are in that thread's cache. */
void journal_catch_up_if_short(void);

/* The reader's lock, with every entry handled. */
void journal_lock(void);
void journal_unlock(void);
