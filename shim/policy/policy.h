/* Decides for each operation how it is sent, who sends it, and where its batch ends.
 *
 * The policy is a state machine whose states are those of enum submit_mode. At each operation the
 * first of these that applies sets the state:
 *
 *     a timing event has just been recorded    forward
 *     CGSHIM_MODE is not auto                  what that asks for
 *     the run is young, and its interval new   forward
 *     the sync interval is short               its autotuned mode            intervals.h
 *     launches come far apart                  forward                       gaps.h
 *     batches have not been repeating          generic graphs, or none       backoff.h
 *     flushes keep the batches tiny            their autotuned mode          samples.h
 *     otherwise                                graphs
 *
 * A change of state ends the batch, and batcher.h ends it otherwise. Each queue has a policy, under
 * its lock. This is the folder's only entry, and nothing in it calls the driver. */
#pragma once

#include "shim/policy/backoff.h"
#include "shim/policy/gaps.h"
#include "shim/policy/intervals.h"
#include "shim/policy/samples.h"
#include "shim/report/knobs.h"

enum sender {
    SENDER_CALLER,
    SENDER_NAPPING_WORKER, /* free for the caller, but up to a nap late */
    SENDER_WOKEN_WORKER,   /* a system call for the caller */
    SENDER_POLLING_WORKER, /* at once, but it takes a core */
};

struct decision {
    enum submit_mode mode;
    enum reason reason; /* why it is not to be in a graph, or REASON_NONE */
    bool starts_batch;
};

struct policy {
    const struct knobs *knobs;
    bool has_worker; /* that may send; constant */
    atomic_bool is_dirty;
    struct decision state;
    struct plan plan;  /* for this sync interval */
    uint64_t position; /* in it */
    uint32_t young_left;
    uint32_t timed_left;
    uint32_t in_turns_left;
    uint32_t outrun_left; /* batches */
    uint32_t most_carried;
    struct batcher batcher;
    struct gaps gaps;
    struct samples samples;
    struct intervals intervals;
    struct backoff backoff;
};

/* `policy` is all zero. */
void policy_init(struct policy *policy, const struct knobs *settings, bool has_worker,
                 uint64_t (*clock)(void));

/* For the program's next operation. */
struct decision policy_choose(struct policy *policy, uint64_t identity);

/* That operation is now held. Returns whether its batch ends, as it must if it `is_full`. */
bool policy_add(struct policy *policy, uint32_t identity, bool is_full);

/* If it ends, how many of its last operations may be left to begin the next one, and how many were.
 */
static inline uint32_t policy_most_carried(const struct policy *policy)
{
    return policy->most_carried;
}

void policy_note_carried(struct policy *policy, uint32_t count);

/* For an operation that only accompanies the latest one. */
struct decision policy_current(const struct policy *policy);

/* Who is to send that operation, and any batch that it has ended. */
enum sender policy_sender(const struct policy *policy);

/* The open batch has been ended from outside. */
void policy_note_cut(struct policy *policy);

/* The open batch goes now: the program has paused, or else the batch has grown too old. Returns why
 * it is no graph. */
enum reason policy_note_deadline(struct policy *policy, bool is_pause);

/* What the program does between operations. Each wait or timer is a flush too. */
void policy_note_flush(struct policy *policy);
void policy_note_wait(struct policy *policy);
void policy_note_timer(struct policy *policy);
void policy_note_other_thread(struct policy *policy);
void policy_note_fork(struct policy *policy);

/* The caller has got so far ahead of the worker that it has to wait. */
void policy_note_outrun(struct policy *policy);

/* Before each wait. All queues share `latest`, and so find out that their threads take turns. */
void policy_note_turn(struct policy *policy, _Atomic(const struct policy *) *latest);

/* Whether any operation has come since the last flush. It needs no lock. */
static inline bool policy_is_dirty(const struct policy *policy)
{
    return atomic_load_explicit(&policy->is_dirty, memory_order_relaxed);
}
