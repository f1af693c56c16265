/* The counters. Counting a launch is one atomic add and two branches that are rarely taken.
 *
 * Where the later half of a run begins is only known at its end. So each time that a launch counter
 * has grown by about an eighth, the totals are kept in a slot picked by their logarithm. */
#include "shim/report/counters.h"

#include <stdbool.h>
#include <stddef.h>

#include "util/clock.h"
#include "util/inlining.h"
#include "util/wakeup.h"

enum {
    SLOT_BITS = 3,
    SLOTS_PER_DOUBLING = 1 << SLOT_BITS,
    SLOTS = 64 * SLOTS_PER_DOUBLING
};

struct snapshot {
    atomic_bool claimed;
    uint64_t replayed;
    _Atomic uint64_t launches; /* stored last; 0 until then */
};

static _Atomic uint64_t direct[REASON_COUNT];
static _Atomic uint64_t replayed;
static _Atomic uint64_t choices[SUBMIT_MODES];
static _Atomic uint64_t counters[COUNTER_COUNT];
static _Atomic uint64_t library_calls[LIBRARY_OUTCOMES];
static _Atomic uint64_t cache_peak_bytes;
static _Atomic uint64_t first_launch_ns;
static _Atomic uint64_t first_replay_ns;
static _Atomic(struct flush_cause *) flush_causes;
static _Atomic(const char *) pass_through;
static struct snapshot snapshots[SLOTS];

/* It stays set, and costs no wake-up, unless a reader clears it. A counter changes before this is
 * loaded, and is read after this is cleared. With sequential consistency, no change is missed. */
READ_MOSTLY static atomic_bool has_changed = true;
static struct wakeup reader;
READ_MOSTLY static bool is_stopped;

void counters_note_change(void)
{
    if (!has_changed && !atomic_exchange(&has_changed, true))
        wakeup_signal(&reader);
}

void counters_forget_changes(void)
{
    has_changed = false;
}

void counters_await_change(void)
{
    for (uint32_t ticket = wakeup_ticket(&reader); !has_changed; ticket = wakeup_ticket(&reader))
        wakeup_wait(&reader, ticket, WAKEUP_NO_LIMIT);
}

void counters_stop(void)
{
    is_stopped = true;
}

static uint64_t add(_Atomic uint64_t *counter, uint64_t amount)
{
    uint64_t before = atomic_fetch_add(counter, amount);

    counters_note_change();
    return before;
}

static struct share read_launches(uint64_t by_reason[static REASON_COUNT])
{
    struct share share = {.replayed = atomic_load(&replayed)};

    share.launches = share.replayed;
    for (int reason = 0; reason < REASON_COUNT; reason++) {
        by_reason[reason] = atomic_load(&direct[reason]);
        share.launches += by_reason[reason];
    }
    return share;
}

static size_t slot_for(uint64_t launches)
{
    size_t slot = 0;

    for (; launches >> SLOT_BITS > 1; launches /= 2)
        slot += SLOTS_PER_DOUBLING;
    return slot + launches;
}

static void note_first_time(_Atomic uint64_t *time_ns)
{
    atomic_compare_exchange_strong(time_ns, &(uint64_t){0}, clock_ns());
}

RARE_PATH static void take_snapshot(void)
{
    uint64_t by_reason[REASON_COUNT];
    struct share now = read_launches(by_reason);
    struct snapshot *snapshot = &snapshots[slot_for(now.launches)];

    note_first_time(&first_launch_ns);
    if (now.replayed > 0)
        note_first_time(&first_replay_ns);
    if (!atomic_exchange(&snapshot->claimed, true)) {
        snapshot->replayed = now.replayed;
        atomic_store_explicit(&snapshot->launches, now.launches, memory_order_release);
    }
}

static void count_launches(_Atomic uint64_t *counter, uint32_t launches)
{
    uint64_t before = add(counter, launches);
    uint64_t after = before + launches;
    bool leading_bits_changed = (before ^ after) > after >> (SLOT_BITS + 1);

    if (leading_bits_changed)
        take_snapshot();
}

void counters_add_direct(enum reason reason, uint32_t launches)
{
    if (!is_stopped)
        count_launches(&direct[reason], launches);
}

void counters_add_replayed(uint32_t launches)
{
    if (!is_stopped)
        count_launches(&replayed, launches);
}

void counters_add_choice(enum submit_mode mode, uint32_t launches)
{
    if (!is_stopped)
        add(&choices[mode], launches);
}

void counters_add_flush(struct flush_cause *cause)
{
    if (is_stopped || add(&cause->count, 1) > 0)
        return;
    cause->next = atomic_load(&flush_causes);
    while (!atomic_compare_exchange_weak(&flush_causes, &cause->next, cause))
        continue;
}

void counters_add_library_call(enum library_outcome outcome)
{
    if (!is_stopped)
        add(&library_calls[outcome], 1);
}

void counters_add(enum counter counter, uint64_t amount)
{
    if (!is_stopped)
        add(&counters[counter], amount);
}

void counters_note_cache_bytes(uint64_t bytes)
{
    uint64_t peak = atomic_load(&cache_peak_bytes);

    while (bytes > peak && !atomic_compare_exchange_weak(&cache_peak_bytes, &peak, bytes))
        continue;
}

void counters_note_pass_through(const char *why)
{
    atomic_compare_exchange_strong(&pass_through, &(const char *){NULL}, why);
    counters_note_change();
}

/* What has happened since the last snapshot from the first half of the run. */
static struct share later_part(struct share whole)
{
    for (size_t slot = slot_for(whole.launches / 2); slot > 0; slot--) {
        const struct snapshot *snapshot = &snapshots[slot];
        uint64_t launches = atomic_load_explicit(&snapshot->launches, memory_order_acquire);

        if (launches > 0 && launches <= whole.launches / 2)
            return (struct share){whole.launches - launches, whole.replayed - snapshot->replayed};
    }
    return whole;
}

void counters_read(struct totals *totals)
{
    uint64_t replay_ns = atomic_load(&first_replay_ns);
    uint64_t launch_ns = atomic_load(&first_launch_ns);

    totals->whole = read_launches(totals->direct);
    totals->steady = later_part(totals->whole);
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        totals->counters[counter] = atomic_load(&counters[counter]);
    for (int mode = 0; mode < SUBMIT_MODES; mode++)
        totals->choices[mode] = atomic_load(&choices[mode]);
    for (int outcome = 0; outcome < LIBRARY_OUTCOMES; outcome++)
        totals->library_calls[outcome] = atomic_load(&library_calls[outcome]);
    totals->cache_peak_bytes = atomic_load(&cache_peak_bytes);
    totals->first_replay_us = replay_ns > launch_ns ? (replay_ns - launch_ns) / NS_PER_US : 0;
    totals->flush_causes = atomic_load(&flush_causes);
    totals->pass_through = atomic_load(&pass_through);
}

const char *const reason_keys[REASON_COUNT] = {
#define REASON(id, key, ...) key,
#include "shim/report/reasons.def"
};
