#include "shim/submit/builder.h"

#include <sys/param.h>

#include "shim/graph/cache.h"
#include "shim/graph/exec.h"
#include "shim/report/knobs.h"
#include "shim/report/log.h"
#include "shim/report/nvtx.h"
#include "shim/state/bypass.h"
#include "shim/state/context.h"
#include "shim/state/driver.h"
#include "shim/submit/destroyed_streams.h"
#include "util/inlining.h"

enum {
    /* How long to wait for the GPU. It doubles, for programs that keep a deep queue. */
    FIRST_PATIENCE_NS = NS_PER_MS,
    MOST_PATIENCE_NS = 128 * NS_PER_MS,
    /* After a wait in vain, the next comes this many times the patience later. */
    DELAY_PER_PATIENCE = 4,
    MOST_FAILURES = 12,
    QUICK_RETRY_NS = NS_PER_MS,
    /* Draining a stream stalls its thread, so it gets 2% of the time. */
    DELAY_PER_DRAIN = 50,
    DRAIN_LOOK_INTERVAL_NS = 20 * NS_PER_US,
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

static struct {
    /* The builder and the senders each announce themselves and then look for the other, so with
     * sequentially consistent atomics at least one of them stands back. */
    _Alignas(CACHE_LINE) atomic_uint senders;
    atomic_uint held_back;
    atomic_bool is_taken;

    atomic_bool is_disabled;
    _Atomic uint64_t timer_started_ns;
    _Atomic uint64_t next_look_ns;
    _Atomic uint64_t next_look_after_wait_ns;

    /* These belong to the thread that has set `is_taken`. */
    uint64_t deferred_since_ns;
    uint64_t next_wait_ns;
    unsigned failures;
} builder;

/* For another stream that is never idle. Its handle is only compared, and may be out of date. */
static struct {
    _Alignas(CACHE_LINE) _Atomic(CUstream) stream;
    _Atomic uint64_t next_ns; /* UINT64_MAX during a drain */
    uint64_t patience_ns;     /* the draining thread's */
} drain = {.patience_ns = FIRST_PATIENCE_NS};

struct attempt {
    struct stream_key stream;
    CUdevice device;
    bool may_wait;
    const atomic_uint *waiters; /* for the batch that comes next on `stream`, if there is one */
};

RARE_PATH static void stand_back(void)
{
    unsigned attempts = 0;

    builder.senders--;
    builder.held_back++;
    while (builder.is_taken)
        spin_back_off(&attempts);
    builder.held_back--;
}

void builder_keep_off(void)
{
    for (builder.senders++; UNLIKELY(builder.is_taken); builder.senders++)
        stand_back();
}

void builder_allow(void)
{
    builder.senders--;
}

void builder_note_timer_started(void)
{
    atomic_store_explicit(&builder.timer_started_ns, clock_ns(), memory_order_relaxed);
}

void builder_note_timer_read(void)
{
    atomic_store_explicit(&builder.timer_started_ns, 0, memory_order_relaxed);
}

void builder_disable(const char *why)
{
    if (!atomic_exchange(&builder.is_disabled, true))
        log_warn("no more graphs: %s", why);
}

bool builder_is_disabled(void)
{
    return atomic_load_explicit(&builder.is_disabled, memory_order_relaxed);
}

bool builder_destroy_retired(void)
{
    struct graph *retired = cache_take_retired(&graph_cache);
    bool any = retired != NULL;

    for (struct graph *next; retired; retired = next) {
        next = retired->next;
        graph_destroy(retired);
    }
    return any;
}

static bool may_build(uint64_t now)
{
    if (bypass_reason() != REASON_NONE || builder_is_disabled())
        return false;
    if (builder.timer_started_ns + TIMED_REGION_NS <= now)
        return true;
    if (builder.deferred_since_ns == 0)
        builder.deferred_since_ns = now;
    return now - builder.deferred_since_ns > LONGEST_DEFERRAL_NS;
}

static bool is_idle(struct stream_key key)
{
    return context_bind(key.context) == CUDA_SUCCESS &&
           driver.cuStreamQuery(key.stream) == CUDA_SUCCESS;
}

static enum activity note_busy(CUstream stream)
{
    if (builder.failures > 0 && drain.stream != stream)
        drain.stream = stream;
    return OTHERS_BUSY;
}

static enum activity look(const struct attempt *attempt)
{
    const struct stream_key legacy = {attempt->stream.context, CU_STREAM_LEGACY};
    bool is_legacy = attempt->stream.stream == CU_STREAM_LEGACY;
    struct stream_state own;

    if (builder.senders > 0 || !destroyed_streams_are_done())
        return OTHERS_BUSY;
    /* After a wait, the stream may have been destroyed since it was named. */
    if (!is_legacy && streams_find(attempt->stream, &own) && !is_idle(attempt->stream))
        return OWN_STREAM_BUSY;
    for (const struct stream_state *other = streams_next(NULL); other; other = streams_next(other))
        if (other->device == attempt->device && !stream_keys_match(other->key, legacy) &&
            !is_idle(other->key))
            return note_busy(other->key.stream);
    /* The legacy stream also answers for the per-thread streams, which we cannot name. */
    if (is_idle(legacy))
        return ALL_IDLE;
    return is_legacy ? OWN_STREAM_BUSY : note_busy(CU_STREAM_LEGACY);
}

/* Work for a busy stream would have queued behind it anyway, so holding that back delays nothing.
 * Any other wait must stay within the deadline. */
static bool await_idle_device(const struct attempt *attempt, uint64_t began)
{
    uint64_t patience = (uint64_t)FIRST_PATIENCE_NS << builder.failures;
    enum activity activity;

    for (unsigned attempts = 0; (activity = look(attempt)) != ALL_IDLE; spin_back_off(&attempts)) {
        uint64_t waited = clock_ns() - began;
        bool delays_nothing = activity == OWN_STREAM_BUSY && attempt->waiters && !builder.held_back;

        if (!attempt->may_wait || began < builder.next_wait_ns)
            return false;
        if ((attempt->waiters && *attempt->waiters > 0) ||
            waited > MIN(patience, MOST_PATIENCE_NS) ||
            (!delays_nothing && waited > (uint64_t)knobs.max_hold_us * NS_PER_US / 2)) {
            builder.next_wait_ns = began + waited + DELAY_PER_PATIENCE * patience;
            builder.failures += builder.failures < MOST_FAILURES;
            return false;
        }
    }
    return true;
}

static void build(struct graph *graph)
{
    uint64_t began = clock_ns();

    nvtx_push("build");

    bool is_built = graph_build(graph);

    nvtx_pop();
    if (!is_built) {
        cache_release_refused(&graph_cache, graph);
        return;
    }
    OBSERVE(graph_built, &graph->report, clock_ns() - began);
    cache_release_built(&graph_cache, graph);
}

static void build_pending(CUdevice device)
{
    uint64_t end = clock_ns() + LONGEST_BURST_NS;
    struct graph *graph;

    builder_destroy_retired();
    while (clock_ns() < end && (graph = cache_acquire_pending(&graph_cache, device)))
        build(graph);
    builder.deferred_since_ns = 0;
    builder.next_wait_ns = 0;
    builder.failures = 0;
    drain.stream = NULL;
}

static bool run(const struct attempt *attempt, _Atomic uint64_t *next_look_ns)
{
    uint64_t now = clock_ns();

    if (now < *next_look_ns || atomic_exchange(&builder.is_taken, true))
        return false;

    bool is_allowed = may_build(now);
    bool can_build = is_allowed && await_idle_device(attempt, now);

    if (can_build)
        build_pending(attempt->device);
    else if (is_allowed)
        *next_look_ns = clock_ns() + QUICK_RETRY_NS;
    builder.is_taken = false;
    return can_build;
}

SLOW_PATH bool builder_run_before(const struct batch *batch, const atomic_uint *waiters)
{
    const struct attempt attempt = {batch->stream, batch->device, waiters != NULL, waiters};

    return cache_has_pending_on(&graph_cache, batch->device) &&
           run(&attempt, &builder.next_look_ns);
}

/* Other streams' work gets by between the looks. If it returns true, it has set `is_taken`. */
static bool await_idle_stream(const struct attempt *attempt, uint64_t end_ns)
{
    for (uint64_t now; (now = clock_ns()) < end_ns && *attempt->waiters == 0;
         spin_sleep(DRAIN_LOOK_INTERVAL_NS)) {
        if (atomic_exchange(&builder.is_taken, true))
            continue;

        bool is_wanted = may_build(now) && cache_has_pending_on(&graph_cache, attempt->device);

        if (is_wanted && is_idle(attempt->stream))
            return true;
        builder.is_taken = false;
        if (!is_wanted)
            break;
    }
    return false;
}

SLOW_PATH static void drain_and_build(struct stream_key stream, const atomic_uint *waiters)
{
    uint64_t began = clock_ns();
    uint64_t due_ns = drain.next_ns;
    struct stream_state state;

    if (began < due_ns || !streams_find(stream, &state) ||
        !atomic_compare_exchange_strong(&drain.next_ns, &due_ns, UINT64_MAX))
        return;

    const struct attempt attempt = {stream, state.device, true, waiters};
    bool is_drained = await_idle_stream(&attempt, began + drain.patience_ns);

    if (is_drained)
        builder.next_wait_ns = 0;

    bool can_build = is_drained && await_idle_device(&attempt, clock_ns());
    uint64_t waited = clock_ns() - began;

    if (can_build)
        build_pending(attempt.device);
    if (is_drained)
        builder.is_taken = false;
    else if (waited >= drain.patience_ns)
        drain.patience_ns = MIN(2 * drain.patience_ns, MOST_PATIENCE_NS);
    drain.stream = NULL;
    drain.next_ns = began + DELAY_PER_DRAIN * waited;
}

static bool is_drain_due(CUstream stream)
{
    return stream && atomic_load_explicit(&drain.stream, memory_order_relaxed) == stream &&
           clock_ns() >= drain.next_ns;
}

void builder_drain_before_batch(struct stream_key stream, const atomic_uint *waiters)
{
    if (is_drain_due(stream.stream))
        drain_and_build(stream, waiters);
}

void builder_drain_before_call(CUstream stream)
{
    static const atomic_uint no_waiters;

    if (!is_drain_due(stream))
        return;
    context_borrow();
    drain_and_build((struct stream_key){driver_current_context(), stream}, &no_waiters);
    context_restore();
}

void builder_run_after_wait(void)
{
    struct attempt attempt = {.may_wait = true};

    if (!cache_has_pending(&graph_cache) ||
        !cache_find_pending(&graph_cache, &attempt.stream, &attempt.device))
        return;
    context_borrow();
    run(&attempt, &builder.next_look_after_wait_ns);
    context_restore();
}
