/* A call is made as it is the first time, recorded the second, and compared with that recording the
 * third. From then on the recording is played instead, but for a check now and then.
 *
 * Where pointers keep moving, calls that differ only in their operands share one recording, which
 * is relocated for each. If that ever fails to match, those calls go back to keys of their own. */
#include "shim/hooks/libraries/skip.h"

#include <signal.h>
#include <sys/param.h>

#include "shim/hooks/libraries/answers.h"
#include "shim/hooks/libraries/call_cache.h"
#include "shim/hooks/libraries/pointers.h"
#include "shim/hooks/libraries/skip_backoff.h"
#include "shim/hooks/libraries/slots.h"
#include "shim/hooks/libraries/support.h"
#include "shim/hooks/process.h"
#include "shim/report/log.h"
#include "shim/state/driver.h"
#include "shim/state/query_cache.h"
#include "shim/state/registry.h"
#include "util/stack.h"

enum {
    FIRST_CHECK_AFTER = 16,
    LONGEST_CHECK_AFTER = 1024,
    LONGEST_REST = 4096,
    SKIPS_TO_REPAY = 3, /* the recording of a call, and its first check */
    COST_OF_A_CHECK = 2,
    STACK_OF_CUDNN = 256 << 10, /* it has used over 64 KiB; clearing takes microseconds */

    CUBLAS_STATUS_EXECUTION_FAILED = 13,
    CUDNN_STATUS_EXECUTION_FAILED = 5000,
};

/* A recording may name code that has been unloaded, count on an attribute that has changed, or
 * point into memory that the library has freed. Stream-ordered frees can come on every step, so
 * they count only where the library has such memory. For one recording, the sum only ever grows. */
static uint64_t current_epoch(const struct library_call *call, const struct known_call *known)
{
    static const struct recording no_work;

    return recording_epoch(call->class == CALL_QUERY ? &no_work : &known->recording) +
           (known->has_pool_memory ? registry_frees() : 0);
}

/* Makes the call. The recording is left empty unless it can stand for the call. */
static int record(const struct library_call *call, const uint64_t *args, struct recording *made)
{
    struct recorder recorder = {.context = driver_current_context()};

    recording_thread = &recorder;
    stack_clear_below(call->library == LIBRARY_DNN ? STACK_OF_CUDNN : STACK_OF_A_CALL);

    int status = library_call_real(call, args);
    bool is_whole = status == 0 && recorder.missing == 0;

    recording_thread = NULL;
    if (call->class == CALL_QUERY)
        is_whole =
            is_whole && !recorder.recording.size && answers_record(&recorder.recording, args);
    *made = is_whole ? recorder.recording : (struct recording){0};
    if (!is_whole)
        free(recorder.recording.bytes);
    return status;
}

/* A signal's frame stays on the stack, and so changes the padding of arguments. A sampling profiler
 * would in time spoil a check. A call that has been skipped is brief, so timers can wait for it. */
static void block_timer_signals(sigset_t *before)
{
    sigset_t timers;

    sigemptyset(&timers);
    sigaddset(&timers, SIGALRM);
    sigaddset(&timers, SIGPROF);
    sigaddset(&timers, SIGVTALRM);
    pthread_sigmask(SIG_BLOCK, &timers, before);
}

static bool are_equal(const struct library_call *call, const struct recording *a,
                      const struct recording *b)
{
    if (a->size == 0 || a->size != b->size)
        return false;
    return call->class == CALL_QUERY ? answers_match(a, b) : recordings_match(a, b);
}

static void confirm(struct known_call *known)
{
    known->skips_per_check =
        MIN(MAX(known->skips_per_check * 4, FIRST_CHECK_AFTER), LONGEST_CHECK_AFTER);
    known->skips_left = known->skips_per_check;
    slots_look_again();
}

static void discard(struct recording *recording)
{
    free(recording->bytes);
    *recording = (struct recording){0};
}

/* A relocation is never learnt a second time, since the new evidence might happen to miss whatever
 * the library did differently. */
static void learn_relocation(struct known_call *known, const struct operands *operands,
                             struct recording *made)
{
    known->relocation->is_refused =
        known->recording.size > 0 || made->size == 0 ||
        !relocation_find_sites(known->relocation, operands, recording_words(made),
                               made->size / sizeof(uint64_t));
    if (known->relocation->is_refused)
        discard(made);
}

/* Returns why the call was made. */
static enum library_outcome replace(struct known_call *known, const struct operands *operands,
                                    struct recording made, int status)
{
    bool had_recording = known->recording.size > 0;
    enum own_memory own =
        pointers_find_own_memory(known->key, known->hh.keylen, operands, made.bytes, made.size);

    /* The call may have written there for its kernels, which no recording shows. */
    if (own == OWN_HOST_VISIBLE)
        discard(&made);

    bool is_whole = made.size > 0;

    if (known->relocation)
        learn_relocation(known, operands, &made);
    known->has_pool_memory = own == OWN_STREAM_ORDERED;
    known->skips_left = known->skips_per_check = 0;
    if (!call_cache_store(known, made))
        return LIBRARY_MEMORY;
    if (!is_whole)
        return status == 0 ? LIBRARY_OTHER_WORK : LIBRARY_FAILED;
    return had_recording ? LIBRARY_VARIES : LIBRARY_NEW;
}

/* Whether the recording has been shown to stand for this call. */
static bool is_trusted(const struct known_call *known, const struct operands *operands,
                       uint64_t epoch)
{
    return known->skips_per_check > 0 && known->epoch == epoch &&
           (!known->relocation || relocation_covers(known->relocation, operands));
}

static void relocate(struct known_call *known, const struct operands *operands)
{
    if (known->relocation && known->recording.size > 0)
        relocation_apply(known->relocation, operands, recording_words(&known->recording));
}

SLOW_PATH static int call_and_compare(struct library_call *call, const uint64_t *args,
                                      struct known_call *known, const struct operands *operands)
{
    uint64_t epoch = current_epoch(call, known);
    bool was_trusted = is_trusted(known, operands, epoch);
    struct recording made;
    sigset_t signals;

    if (was_trusted)
        block_timer_signals(&signals);

    int status = record(call, args, &made);

    if (was_trusted)
        pthread_sigmask(SIG_SETMASK, &signals, NULL);
    relocate(known, operands);
    if (are_equal(call, &made, &known->recording)) {
        free(made.bytes);
        if (known->relocation && !relocation_covers(known->relocation, operands)) {
            relocation_note_match(known->relocation, operands);
            /* There is only so much to learn, and a rest would just put it off. */
            known->rest = 0;
        }
        /* That from before the call: if the call has changed anything, the next is made too. */
        known->epoch = epoch;
        confirm(known);
        known->last_outcome = LIBRARY_CHECK;
    } else {
        if (was_trusted && status == 0 && epoch == current_epoch(call, known) &&
            !atomic_exchange(&call->has_differed, true))
            log_warn(
                "%s did other work than was recorded for its arguments; it is no longer skipped",
                call->symbol);
        known->last_outcome = replace(known, operands, made, status);
    }
    /* Recording costs time, so a call that is never skipped is recorded ever less often. */
    known->rest_left = known->rest / 4;
    known->rest = MIN(known->rest * 2 + 1, LONGEST_REST);
    counters_add_library_call(known->last_outcome);
    return status;
}

static int call_because(enum library_outcome why, const struct library_call *call,
                        const uint64_t *args)
{
    counters_add_library_call(why);
    return library_call_real(call, args);
}

static int skip(const struct library_call *call, const uint64_t *args, struct known_call *known,
                const struct operands *operands)
{
    bool has_begun;

    known->skips++;
    known->skips_left--;
    known->rest = known->rest_left = 0;
    relocate(known, operands);
    if (call->class == CALL_QUERY) {
        answers_give(&known->recording, args);
    } else if (!recording_play(&known->recording, &has_begun)) {
        replace(known, operands, (struct recording){0}, -1);
        if (!has_begun)
            return call_because(LIBRARY_FAILED, call, args);
        /* The library would do the first part again, so we say what it says of a failed launch. */
        counters_add_library_call(LIBRARY_FAILED);
        return call->library == LIBRARY_DNN ? CUDNN_STATUS_EXECUTION_FAILED
                                            : CUBLAS_STATUS_EXECUTION_FAILED;
    }
    counters_add_library_call(LIBRARY_SKIPPED);
    if (known->relocation)
        counters_add(COUNTER_RELOCATED_CALLS, 1);
    return 0;
}

static struct known_call *look_up(const struct call_key *key, struct operands *operands,
                                  enum library_outcome *why_not)
{
    struct call_key shared;

    if (skip_backoff_relocates() && key_without_operands(&shared, operands, key)) {
        struct known_call *known = call_cache_find(&shared, why_not);

        if (!known || !known->relocation->is_refused)
            return known;
    }
    operands->count = 0;
    return call_cache_find(key, why_not);
}

/* Not inlined, so that the library's frames do not lie below a key. */
SLOW_PATH static struct known_call *find(const struct library_call *call, const uint64_t *args,
                                         struct operands *operands, enum library_outcome *why_not)
{
    CUcontext context = driver_current_context();
    struct call_key key;

    if (!context || !query_cache_is_usable() || !slots_are_ours())
        *why_not = LIBRARY_BYPASS;
    else if (!support_covers(call->library))
        *why_not = LIBRARY_UNSUPPORTED;
    else if (call->has_differed)
        *why_not = LIBRARY_VARIES;
    else if ((*why_not = key_make(&key, call, args, context)) == LIBRARY_SKIPPED)
        return look_up(&key, operands, why_not);
    return NULL;
}

/* That a call comes again is no gain yet: it may do so only in the layers of one step. Nor is it a
 * loss, or the start of a long loop would use up the credit. */
static void update_credit(const struct known_call *known, enum library_outcome why_not,
                          bool is_skipped)
{
    if (is_skipped && known->skips >= SKIPS_TO_REPAY)
        skip_backoff_note_gain();
    else if (!is_skipped && known && known->relocation)
        skip_backoff_note_loss(COST_OF_A_CHECK);
    else if (!known && why_not == LIBRARY_NEW)
        skip_backoff_note_loss(1);
}

int skip_or_call(struct library_call *call, const uint64_t *args)
{
    if (recording_thread || process_role() != ROLE_ACTIVE)
        return library_call_real(call, args);

    enum library_outcome why_not;
    struct operands operands;
    struct known_call *known = find(call, args, &operands, &why_not);
    bool is_skipped =
        known && known->skips_left > 0 && is_trusted(known, &operands, current_epoch(call, known));

    /* Queries repeat even where the work never does, and save little. */
    if (call->class != CALL_QUERY)
        update_credit(known, why_not, is_skipped);
    if (!known)
        return call_because(why_not, call, args);
    if (is_skipped)
        return skip(call, args, known, &operands);
    if (known->rest_left == 0)
        return call_and_compare(call, args, known, &operands);
    known->rest_left--;
    return call_because(known->last_outcome, call, args);
}
