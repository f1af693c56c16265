#include "shim/submit/builder.h"

#include "shim/graph/cache.h"
#include "shim/queue/queue.h"
#include "shim/report/log.h"
#include "shim/report/nvtx.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/submit/destroyed_streams.h"
#include "shim/submit/submit_lock.h"

enum {
    /* How long to wait for our own stream. It doubles, for programs that keep a deep queue. */
    FIRST_PATIENCE_NS = NS_PER_MS,
    MOST_PATIENCE_NS = 128 * NS_PER_MS,
    /* After a wait in vain, the next comes this many times its length later, and ever later. */
    REST_PER_WAIT = 4,
    MOST_FAILURES = 12,
    QUICK_RETRY_NS = NS_PER_MS,
    LONGEST_BURST_NS = 20 * NS_PER_MS,
    /* A region longer than this would hardly notice a build. One that is timed over and over must
     * not keep graphs out for ever. */
    TIMED_REGION_NS = 20 * NS_PER_MS,
    LONGEST_DEFERRAL_NS = 250 * NS_PER_MS,
};

enum activity {
    ALL_IDLE,
    OWN_STREAM_BUSY,
    OTHERS_BUSY,
};

/* The builder and the forwarders each announce themselves and then look for the other, so with
 * sequentially consistent atomics at least one of them stands back. */
static _Alignas(CACHE_LINE) atomic_uint forwarders;
static atomic_bool building;

static atomic_bool disabled;
static _Atomic uint64_t timer_started_ns;

/* With the baton. */
static uint64_t deferred_since_ns;
static uint64_t next_look_ns;
static uint64_t next_wait_ns;
static uint64_t next_look_after_wait_ns;
static unsigned failures;

void builder_keep_off(void)
{
    unsigned attempts = 0;

    for (forwarders++; building; forwarders++) {
        forwarders--;
        while (building)
            spin_back_off(&attempts);
    }
}

void builder_allow(void)
{
    forwarders--;
}

void builder_note_timer_started(void)
{
    atomic_store_explicit(&timer_started_ns, clock_ns(), memory_order_relaxed);
}

void builder_note_timer_read(void)
{
    atomic_store_explicit(&timer_started_ns, 0, memory_order_relaxed);
}

void builder_disable(const char *why)
{
    if (!atomic_exchange(&disabled, true))
        log_warn("no more graphs: %s", why);
}

bool builder_is_disabled(void)
{
    return atomic_load_explicit(&disabled, memory_order_relaxed);
}

static bool may_build(uint64_t now)
{
    if (bypass_reason() != REASON_NONE || builder_is_disabled())
        return false;
    if (timer_started_ns + TIMED_REGION_NS <= now)
        return true;
    if (deferred_since_ns == 0)
        deferred_since_ns = now;
    return now - deferred_since_ns > LONGEST_DEFERRAL_NS;
}

static bool is_idle(CUcontext context, CUstream stream)
{
    return submit_lock_bind(context) == CUDA_SUCCESS &&
           driver.cuStreamQuery(stream) == CUDA_SUCCESS;
}

static enum activity look(const struct graph *draft)
{
    if (forwarders > 0 || !destroyed_streams_are_done())
        return OTHERS_BUSY;
    if (draft->stream != CU_STREAM_LEGACY && !is_idle(draft->context, draft->stream))
        return OWN_STREAM_BUSY;
    for (const struct stream_state *lane = streams_next(NULL); lane; lane = streams_next(lane)) {
        const struct stream_key *key = &lane->key;
        bool is_own_legacy = key->context == draft->context && key->stream == CU_STREAM_LEGACY;

        if (lane->device == draft->device && !is_own_legacy && !is_idle(key->context, key->stream))
            return OTHERS_BUSY;
    }
    /* The legacy stream also answers for the per-thread streams, which we cannot name. */
    if (is_idle(draft->context, CU_STREAM_LEGACY))
        return ALL_IDLE;
    return draft->stream == CU_STREAM_LEGACY ? OWN_STREAM_BUSY : OTHERS_BUSY;
}

static void build(struct graph *draft)
{
    uint64_t began = clock_ns();

    nvtx_push("build");

    bool is_built = graph_build(draft);

    nvtx_pop();
    if (!is_built) {
        cache_retire_refused(draft);
        return;
    }
    cache_note_built(draft);
    if (observer) {
        struct graph_report report = graph_describe(draft);

        observer->graph_built(&report, clock_ns() - began);
    }
}

static void build_drafts(struct graph *draft)
{
    uint64_t end = clock_ns() + LONGEST_BURST_NS;
    CUdevice device = draft->device;

    cache_destroy_retired();
    for (struct graph *next; draft && clock_ns() < end; draft = next) {
        next = draft->next;
        if (draft->device == device)
            build(draft);
    }
    deferred_since_ns = 0;
    next_wait_ns = 0;
    failures = 0;
}

static enum activity build_if_idle(struct graph *draft)
{
    building = true;

    enum activity activity = look(draft);

    if (activity == ALL_IDLE)
        build_drafts(draft);
    building = false;
    return activity;
}

/* Work for a busy stream would have queued behind it anyway, so holding it back hides nothing. Any
 * other wait must stay within the deadline. */
static bool wait_and_build(struct graph *draft, bool is_same_lane, uint64_t began)
{
    uint64_t patience = (uint64_t)FIRST_PATIENCE_NS << failures;
    uint64_t waited = 0;

    for (unsigned attempts = 0;; spin_back_off(&attempts)) {
        enum activity activity = build_if_idle(draft);
        bool hides_nothing = activity == OWN_STREAM_BUSY && is_same_lane && queue_has_one_lane();

        if (activity == ALL_IDLE)
            return true;
        waited = clock_ns() - began;
        if (submit_lock_waiters > 0 || waited > patience || waited > MOST_PATIENCE_NS ||
            (!hides_nothing && waited > (uint64_t)knobs.max_hold_us * NS_PER_US / 2))
            break;
    }
    next_wait_ns = began + waited + REST_PER_WAIT * patience;
    failures += failures < MOST_FAILURES;
    return false;
}

bool builder_run_before(const struct batch *batch, bool may_wait)
{
    struct graph *draft = cache_first_draft();
    uint64_t now = clock_ns();
    bool has_built;

    while (draft && draft->device != batch->lane->device)
        draft = draft->next;
    if (!draft || now < next_look_ns || !may_build(now))
        return false;
    if (may_wait && now >= next_wait_ns)
        has_built = wait_and_build(draft,
                                   draft->context == batch->lane->key.context &&
                                       draft->stream == batch->lane->key.stream,
                                   now);
    else
        has_built = build_if_idle(draft) == ALL_IDLE;
    if (!has_built)
        next_look_ns = clock_ns() + QUICK_RETRY_NS;
    return has_built;
}

void builder_run_after_wait(void)
{
    if (!cache_has_drafts() || !submit_lock_try_take())
        return;

    struct graph *draft = cache_first_draft();
    uint64_t now = clock_ns();

    if (draft && now >= next_look_after_wait_ns && may_build(now) &&
        build_if_idle(draft) != ALL_IDLE)
        next_look_after_wait_ns = now + QUICK_RETRY_NS;
    submit_lock_put();
}
