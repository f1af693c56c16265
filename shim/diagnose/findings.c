/* Reports each finding once, to the stats, the log and the dump, and from then on counts it. */
#include "shim/diagnose/findings.h"

#include <inttypes.h>
#include <stdio.h>

#include "shim/diagnose/finding_table.h"
#include "shim/locks.h"
#include "shim/report/counters.h"
#include "shim/report/dump.h"
#include "shim/report/log.h"
#include "shim/state/backtrace.h"
#include "util/clock.h"
#include "util/hash.h"

enum {
    MAX_ALIGNMENT_SHOWN = 256,
    PHRASE_SIZE = 256
};

static const char *const CAUSE_NAMES[] = {
    [CAUSE_MISALIGNED] = "misaligned",
    [CAUSE_FREED] = "freed",
    [CAUSE_REALLOCATED] = "reallocated",
    [CAUSE_MOVED] = "moved",
};

static const char *const CERTAINTY_NAMES[] = {
    [STALE_POSSIBLY] = "possible", [STALE_LIKELY] = "likely", [STALE_CERTAINLY] = "certain"};

static struct quota cause_quotas[] = {
    [CAUSE_MISALIGNED] = {.per_burst = 64, .in_all = 128},
    [CAUSE_FREED] = {.per_burst = 32, .in_all = 128},
    [CAUSE_REALLOCATED] = {.per_burst = 32, .in_all = 128},
    [CAUSE_MOVED] = {.per_burst = 32, .in_all = 128},
};

/* A pool that reports no blocks moves hundreds of tensors at a time, and a few are enough to show
 * it. */
static struct quota suballocated_quota = {.per_burst = 8, .in_all = 24};
static struct quota stale_quota = {.per_burst = 32, .in_all = 256};
static struct quota possibly_stale_quota = {.per_burst = 8, .in_all = 64};

static struct mutex lock = MUTEX(LOCK_FINDINGS);
static struct finding_table table;

/* Counts are written after a delay that doubles each time, so that they cannot fill the dump. */
static struct {
    uint64_t changes;
    uint64_t due_ns;
    uint64_t delay_ns;
} counts = {.delay_ns = NS_PER_S};

/* The count in each listed finding's own line: where it is in the dump, and what it says. */
static struct {
    uint64_t offset;
    uint64_t count;
} lines[FINDING_TABLE_MAX_LISTED];

static void update_lines(void)
{
    for (uint32_t id = 0; id < table.listed; id++) {
        if (lines[id].count != table.counts[id])
            dump_set_counter(lines[id].offset, table.counts[id]);
        lines[id].count = table.counts[id];
    }
}

static void write_counts(void)
{
    update_lines();

    struct json *event = counts.changes != table.changes ? dump_begin("finding_counts") : NULL;

    if (!event)
        return;
    json_open_array(event, "counts");
    for (uint32_t id = 0; id < table.listed; id++) {
        json_open_object(event, NULL);
        json_number(event, "id", id);
        json_number(event, "count", table.counts[id]);
        json_close_object(event);
    }
    json_close_array(event);
    json_number(event, "omitted", table.omitted);
    dump_end(event);
    counts.changes = table.changes;
}

static void write_counts_if_due(void)
{
    uint64_t now = clock_ns();

    if (now < counts.due_ns)
        return;
    if (counts.due_ns != 0)
        write_counts();
    counts.due_ns = now + counts.delay_ns;
    counts.delay_ns *= 2;
}

/* Returns whether the finding is to be written out. A new one adds `weight` to the counter. */
static bool count_finding(const struct finding *finding, enum counter counter, bool weight)
{
    enum verdict verdict = finding_table_note(&table, finding);

    if (verdict == VERDICT_KNOWN)
        write_counts_if_due();
    else
        counters_add(counter, weight);
    if (verdict == VERDICT_OMITTED && table.omitted == 1)
        log_info("there are too many findings to list, so some are only counted");
    return verdict == VERDICT_LISTED;
}

static uint64_t key_of(const struct kernel *kernel, struct word_place place, uint64_t scope,
                       enum cause cause)
{
    return hash_mix(hash_mix(hash_mix(hash_mix(0, (uintptr_t)kernel), word_order(place)), scope),
                    cause);
}

static struct json *begin_finding(const char *name, const struct kernel *kernel,
                                  struct word_place place)
{
    struct json *event = dump_begin(name);

    if (!event)
        return NULL;
    json_number(event, "id", table.listed - 1);
    events_kernel(event, "kernel", kernel);
    json_number(event, "arg", place.arg);
    json_number(event, "offset", place.offset);
    return event;
}

/* The symbol comes last, because it can be longer than all the rest. */
static void end_finding(struct json *event, const struct kernel *kernel)
{
    size_t position = json_counter(event, "count", 1);

    json_string(event, "symbol", kernel->name);
    lines[table.listed - 1].offset = dump_end_with_counter(event, position);
    lines[table.listed - 1].count = 1;
}

static const char *name_argument(char out[PHRASE_SIZE], const struct kernel *kernel,
                                 struct word_place place)
{
    char name[READABLE_NAME_SIZE];

    events_kernel_name(kernel, name);
    if (place.whole)
        (void)snprintf(out, PHRASE_SIZE, "argument %u of %s", place.arg, name);
    else
        (void)snprintf(out, PHRASE_SIZE, "the word at byte %u of argument %u of %s", place.offset,
                       place.arg, name);
    return out;
}

static uint64_t alignment_of(uint64_t address)
{
    address |= MAX_ALIGNMENT_SHOWN;
    return address & -address;
}

static const char *describe_change(char out[PHRASE_SIZE], const struct mismatch *mismatch)
{
    uint64_t old = mismatch->old.address;
    uint64_t new = mismatch->new.address;

    if (mismatch->cause == CAUSE_MISALIGNED)
        (void)snprintf(out, PHRASE_SIZE,
                       "is misaligned: it went from %#" PRIx64 " (aligned to %" PRIu64
                       " bytes) to %#" PRIx64 " (aligned to %" PRIu64 ")",
                       old, alignment_of(old), new, alignment_of(new));
    else if (mismatch->cause == CAUSE_REALLOCATED)
        (void)snprintf(out, PHRASE_SIZE,
                       "is still %#" PRIx64 ", but that memory was freed and reallocated", new);
    else if (mismatch->cause == CAUSE_FREED && !mismatch->new.allocation.live)
        (void)snprintf(out, PHRASE_SIZE, "is %#" PRIx64 ", which lies in freed memory", new);
    else
        (void)snprintf(out, PHRASE_SIZE, "moved from %#" PRIx64 ", which %s, to %#" PRIx64, old,
                       mismatch->cause == CAUSE_FREED ? "was freed" : "is still allocated", new);
    return out;
}

static void write_mismatch(const struct mismatch *mismatch, const struct dated_allocation *old,
                           const struct dated_allocation *new)
{
    char argument[PHRASE_SIZE];
    char change[PHRASE_SIZE];

    log_info("at site %u of step %" PRIu64 ", %s %s; the kernel was given %s", mismatch->site,
             mismatch->step, name_argument(argument, mismatch->kernel, mismatch->place),
             describe_change(change, mismatch),
             mismatch->copied ? "an aligned copy" : "the program's address");

    struct json *event = begin_finding("static_mismatch", mismatch->kernel, mismatch->place);

    if (!event)
        return;
    json_string(event, "cause", CAUSE_NAMES[mismatch->cause]);
    json_string(event, "action", mismatch->copied ? "copied" : "rebound");
    json_number(event, "step", mismatch->step);
    json_number(event, "site", mismatch->site);
    json_address(event, "old", mismatch->old.address);
    json_address(event, "new", mismatch->new.address);
    json_number(event, "old_align", alignment_of(mismatch->old.address));
    json_number(event, "new_align", alignment_of(mismatch->new.address));
    events_allocation(event, "old_allocation", old);
    events_allocation(event, "new_allocation", new);
    end_finding(event, mismatch->kernel);
}

static bool is_interior(const struct pointer_state *state)
{
    return state->allocation.generation != 0 && state->address != state->allocation.base;
}

static struct quota *quota_for(const struct mismatch *mismatch)
{
    if (mismatch->cause != CAUSE_MISALIGNED &&
        (is_interior(&mismatch->old) || is_interior(&mismatch->new)))
        return &suballocated_quota;
    return &cause_quotas[mismatch->cause];
}

void findings_mismatch(const struct mismatch *mismatch, const struct dated_allocation *old,
                       const struct dated_allocation *new)
{
    /* A move is one event, though each path through the site comes upon it. A pointer that is
     * misaligned or dangling is so at every launch. */
    bool is_move = mismatch->cause != CAUSE_MISALIGNED && new->allocation.live;
    struct finding finding = {
        .key = key_of(mismatch->kernel, mismatch->place, mismatch->name, mismatch->cause),
        .event = is_move ? hash_mix(mismatch->new.address, new->allocation.generation) : 0,
        .burst = mismatch->step,
        .quota = quota_for(mismatch),
    };

    mutex_lock(&lock);
    if (count_finding(&finding, COUNTER_STATIC_MISMATCHES, true))
        write_mismatch(mismatch, old, new);
    mutex_unlock(&lock);
}

static const char *name_line(char out[PHRASE_SIZE], const char *verb, const struct backtrace *stack)
{
    const struct frame *frame = backtrace_line(stack);

    out[0] = '\0';
    if (frame)
        (void)snprintf(out, PHRASE_SIZE, "; %s at %.60s:%u", verb, basename(frame->file),
                       frame->line);
    return out;
}

static const char *describe_fate(const struct stale_pointer *stale)
{
    if (stale->is_pageable)
        return stale->certainty == STALE_POSSIBLY
                   ? "of pageable host memory that have changed since the capture"
                   : "of pageable host memory that have been unmapped";
    if (stale->now.allocation.live)
        return "that have been freed and reallocated";
    return "that have been freed";
}

static void log_stale_pointer(const struct stale_pointer *stale)
{
    static bool has_warned_of_possible;
    const struct allocation *then = &stale->then.allocation;
    bool is_possible = stale->certainty == STALE_POSSIBLY;
    int level = is_possible && has_warned_of_possible ? LEVEL_INFO : LEVEL_WARN;
    char phrases[5][PHRASE_SIZE];

    has_warned_of_possible |= is_possible;
    log_at(level,
           "%sstale pointer in the program's graph %p: %s is %#" PRIx64 ", in %" PRIu64
           " bytes at %#" PRIx64 " %s%s%s%s%s; %s%s",
           is_possible ? "possibly a " : "", stale->graph,
           name_argument(phrases[0], stale->kernel, stale->place), stale->address, then->size,
           then->base, describe_fate(stale),
           name_line(phrases[1], "allocated", then->allocated.backtrace),
           name_line(phrases[2], "captured", stale->captured),
           name_line(phrases[3], "freed", then->freed.backtrace),
           name_line(phrases[4], "replayed", stale->replayed),
           stale->refused ? "the launch is refused" : "it is launched all the same",
           knobs.dump ? ""
                      : ". To learn more, run with CGSHIM_DUMP=FILE, then `cgshim report FILE`");
}

static void write_stale_pointer(const struct stale_pointer *stale, enum cause cause)
{
    struct json *event = begin_finding("stale_pointer", stale->kernel, stale->place);

    if (!event)
        return;
    json_string(event, "cause", stale->is_pageable ? "pageable" : CAUSE_NAMES[cause]);
    json_string(event, "certainty", CERTAINTY_NAMES[stale->certainty]);
    json_string(event, "action", stale->refused ? "refused" : "launched");
    json_address(event, "graph", (uintptr_t)stale->graph);
    json_address(event, "address", stale->address);
    json_number(event, "size", stale->then.allocation.size);
    events_allocation(event, "allocation", &stale->then);
    events_allocation(event, "now", &stale->now);
    events_stack(event, "captured", stale->captured);
    events_stack(event, "replayed", stale->replayed);
    end_finding(event, stale->kernel);
}

/* A pool hands a freed block out and takes it back all the time, which makes no new finding. */
static uint64_t stale_key(const struct stale_pointer *stale, enum cause cause)
{
    const struct allocation *then = &stale->then.allocation;
    uint64_t scope = hash_mix(hash_mix(hash_mix(1, stale->graph_serial), then->generation),
                              then->base + (stale->certainty == STALE_POSSIBLY));

    return then->kind == ALLOCATION_BLOCK ? scope
                                          : key_of(stale->kernel, stale->place, scope, cause);
}

void findings_stale_pointer(const struct stale_pointer *stale)
{
    enum cause cause = stale->now.allocation.live ? CAUSE_REALLOCATED : CAUSE_FREED;
    bool is_possible = stale->certainty == STALE_POSSIBLY;
    struct finding finding = {
        .key = stale_key(stale, cause),
        .event = stale->launch_serial,
        .burst = stale->graph_serial,
        .quota = is_possible ? &possibly_stale_quota : &stale_quota,
    };

    mutex_lock(&lock);
    if (count_finding(&finding, COUNTER_STALE_POINTERS, !is_possible)) {
        log_stale_pointer(stale);
        write_stale_pointer(stale, cause);
    }
    mutex_unlock(&lock);
}

void findings_write_counts(void)
{
    mutex_lock(&lock);
    write_counts();
    mutex_unlock(&lock);
}
