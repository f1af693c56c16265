#include "shim/policy/policy.h"

#include <sys/param.h>

#include "util/inlining.h"

enum {
    /* An autotuner of the program's times a kernel or two. Sent at once, they are timed as they are
     * without us. */
    FORWARDED_AFTER_TIMER = 2,

    /* These take the driver about 15 ms, of which the first graphs' building would be 2%. A run
     * that is one short sweep therefore builds none. */
    YOUNG_OPS = 4096,

    /* For so many sync intervals after a change of thread, threads count as taking turns. */
    INTERVALS_IN_TURNS = 16,

    /* For so many batches, a worker that has kept its caller waiting is not left to nap. */
    BATCHES_AFTER_OUTRUN = 256,

    /* Generic batches differ only in length, so this also bounds the number of their graphs. */
    LONGEST_GENERIC_BATCH = 32,

    /* What is carried reaches the GPU a batch later, so this is about one layer of a model. */
    MOST_CARRIED = 32,
};

void policy_init(struct policy *policy, const struct knobs *settings, bool has_worker,
                 uint64_t (*clock)(void))
{
    policy->knobs = settings;
    policy->has_worker = has_worker;
    policy->plan.mode = SUBMIT_GRAPHS;
    policy->young_left = YOUNG_OPS;
    policy->batcher.min_length = settings->min_nodes;
    policy->batcher.max_length = settings->max_nodes;
    policy->intervals.clock_ns = clock;
    policy->intervals.has_worker = has_worker;
    policy->intervals.min_graph_length = settings->min_nodes;
    policy->backoff.has_worker = has_worker;
    samples_start(&policy->samples, clock);
}

/* Under a hypervisor, a spinning core slows threads that wake each other, as forward and backward
 * passes do, by more than it saves them. */
static bool is_worth_polling(const struct policy *policy)
{
    if (UNLIKELY(policy->knobs->thread != THREAD_AUTO))
        return policy->knobs->thread == THREAD_ON;
    return policy->state.mode == SUBMIT_DIRECT || policy->plan.is_brief ||
           ((policy->plan.is_prompt || policy->outrun_left > 0) && !policy->in_turns_left);
}

/* Where nothing repeats, the first operation tells no interval from another. Taken for the same,
 * they come often enough for a trial of who should send them. */
SLOW_PATH static void begin_interval(struct policy *policy, uint64_t identity)
{
    policy->plan =
        intervals_begin(&policy->intervals, backoff_is_on(&policy->backoff) ? 0 : identity);
    policy->in_turns_left -= policy->in_turns_left > 0;
    policy->plan.cuts.finely =
        policy->has_worker && policy->plan.mode == SUBMIT_GRAPHS && is_worth_polling(policy);
}

static struct decision decision_for(enum submit_mode mode, enum reason why_no_graph)
{
    return (struct decision){
        mode, mode == SUBMIT_FORWARD || mode == SUBMIT_DIRECT ? why_no_graph : REASON_NONE, false};
}

static struct decision choose_automatically(struct policy *policy, uint64_t identity)
{
    const struct plan *plan = &policy->plan;
    enum submit_mode mode;

    if (UNLIKELY(policy->position == 0))
        begin_interval(policy, identity);
    else if (UNLIKELY(policy->position == plan->outgrown_at))
        policy->plan = (struct plan){.mode = SUBMIT_GRAPHS, .is_new = true};

    if (UNLIKELY(policy->young_left > 0)) {
        policy->young_left--;
        if (plan->is_new)
            return decision_for(SUBMIT_FORWARD, REASON_WARMUP);
    }
    if (UNLIKELY(plan->is_short)) {
        bool is_too_short =
            plan->cuts.expected > 0 && plan->cuts.expected < policy->knobs->min_nodes;

        return decision_for(plan->mode, is_too_short ? REASON_SHORT : REASON_SLOWER);
    }
    if (UNLIKELY(gaps_are_long(&policy->gaps, policy->intervals.clock_ns)))
        return decision_for(SUBMIT_FORWARD, REASON_SPARSE);
    if (UNLIKELY(backoff_take(&policy->backoff, &mode)))
        return decision_for(mode, REASON_NO_REPEAT);
    mode = samples_next(&policy->samples);
    return decision_for(mode == SUBMIT_GRAPHS ? plan->mode : mode, REASON_SHORT);
}

struct decision policy_choose(struct policy *policy, uint64_t identity)
{
    struct decision choice = {SUBMIT_GRAPHS, REASON_NONE, false};

    if (LIKELY(policy->knobs->mode == MODE_AUTO))
        choice = choose_automatically(policy, identity);
    else if (policy->knobs->mode == MODE_DIRECT)
        choice = decision_for(SUBMIT_DIRECT, REASON_MODE);
    policy->position++;
    atomic_store_explicit(&policy->is_dirty, true, memory_order_relaxed);
    if (UNLIKELY(policy->timed_left > 0)) {
        policy->timed_left--;
        return decision_for(SUBMIT_FORWARD, REASON_TIMED);
    }
    choice.starts_batch = UNLIKELY(choice.mode != policy->state.mode) ||
                          UNLIKELY(choice.reason != policy->state.reason);
    if (UNLIKELY(choice.starts_batch)) {
        policy_note_cut(policy);
        policy->state = choice;
    }
    choice.reason = policy_current(policy).reason;
    return choice;
}

struct decision policy_current(const struct policy *policy)
{
    /* The rest of a batch that the deadline has split goes one by one too. */
    return (struct decision){
        policy->state.mode,
        UNLIKELY(policy->batcher.interrupted) ? REASON_DEADLINE : policy->state.reason, false};
}

bool policy_add(struct policy *policy, uint32_t identity, bool is_full)
{
    struct batcher *batcher = &policy->batcher;
    enum submit_mode mode = policy->state.mode;
    bool ends =
        (UNLIKELY(mode == SUBMIT_DIRECT) && policy->has_worker) ||
        batcher_add(batcher, identity, policy->position - 1, &policy->plan.cuts) ||
        UNLIKELY(is_full) ||
        (UNLIKELY(mode == SUBMIT_GENERIC_GRAPHS) && batcher->length >= LONGEST_GENERIC_BATCH &&
         batcher->length >= batcher->min_length);

    if (LIKELY(!ends && !batcher->interrupted))
        return false;

    bool is_due =
        is_full || batcher->is_before_pause || policy_current(policy).reason != REASON_NONE;

    policy->most_carried = is_due ? 0 : MIN(MOST_CARRIED, batcher->max_length / 2);
    if (ends) {
        policy->outrun_left -= policy->outrun_left > 0;
        batcher_note_end(batcher);
        policy_note_cut(policy);
    }
    return true;
}

void policy_note_carried(struct policy *policy, uint32_t count)
{
    policy->batcher.carried = count;
}

enum sender policy_sender(const struct policy *policy)
{
    enum submit_mode mode =
        policy->state.mode == SUBMIT_GENERIC_GRAPHS ? policy->plan.mode : policy->state.mode;

    if (!policy->has_worker || mode == SUBMIT_CALLER_GRAPHS)
        return SENDER_CALLER;
    if (is_worth_polling(policy))
        return SENDER_POLLING_WORKER;
    if (UNLIKELY(policy->outrun_left > 0))
        return SENDER_WOKEN_WORKER;
    /* A batch is cut short at the ends of an interval, where the GPU may be waiting for it. */
    return mode == SUBMIT_GRAPHS && policy->batcher.limit < policy->batcher.max_length
               ? SENDER_WOKEN_WORKER
               : SENDER_NAPPING_WORKER;
}

void policy_note_cut(struct policy *policy)
{
    batcher_restart(&policy->batcher);
}

enum reason policy_note_deadline(struct policy *policy, bool is_pause)
{
    if (policy->state.reason != REASON_NONE) {
        policy_note_cut(policy);
        return policy->state.reason;
    }
    /* It has only operations on events, or what the batch before has left. */
    if (policy->batcher.length == 0) {
        policy_note_cut(policy);
        return REASON_NONE;
    }
    (is_pause ? batcher_note_pause : batcher_note_overdue)(&policy->batcher);
    return REASON_DEADLINE;
}

void policy_note_flush(struct policy *policy)
{
    atomic_store_explicit(&policy->is_dirty, false, memory_order_relaxed);
    samples_note_flush(&policy->samples);
}

void policy_note_wait(struct policy *policy)
{
    if (policy->knobs->mode == MODE_AUTO && policy->position > 0)
        intervals_end(&policy->intervals, policy->position);
    policy->position = 0;
    samples_note_sync(&policy->samples);
    gaps_note_wait(&policy->gaps);
}

void policy_note_timer(struct policy *policy)
{
    if (policy->knobs->mode == MODE_AUTO)
        policy->timed_left = FORWARDED_AFTER_TIMER;
}

void policy_note_outrun(struct policy *policy)
{
    policy->outrun_left = BATCHES_AFTER_OUTRUN;
}

void policy_note_other_thread(struct policy *policy)
{
    policy->in_turns_left = INTERVALS_IN_TURNS;
}

/* Relaxed, since it only steers. A thread that is alone never writes it again. */
void policy_note_turn(struct policy *policy, _Atomic(const struct policy *) *latest)
{
    if (policy->position > 0 && atomic_load_explicit(latest, memory_order_relaxed) != policy &&
        atomic_exchange_explicit(latest, policy, memory_order_relaxed))
        policy_note_other_thread(policy);
}

void policy_note_fork(struct policy *policy)
{
    intervals_note_fork(&policy->intervals);
}
