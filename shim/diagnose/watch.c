#include "shim/diagnose/watch.h"

#include <string.h>

#include "shim/diagnose/coverage.h"
#include "shim/diagnose/tracking.h"
#include "shim/report/dump.h"
#include "shim/report/log.h"
#include "shim/state/backtrace.h"
#include "shim/state/driver.h"
#include "shim/state/observer.h"
#include "util/clock.h"

enum {
    MAX_GRAPH_EVENTS = 256
};

static void on_launched(const struct kernel *kernel, const void *args, uint32_t args_size,
                        const uint64_t *copied_bases, uint32_t copied_count)
{
    struct journal_entry *entry =
        journal_reserve(JOURNAL_LAUNCH, copied_count * (uint32_t)sizeof *copied_bases + args_size);

    entry->launch.kernel = kernel;
    entry->launch.copied_count = copied_count;
    for (uint32_t i = 0; i < copied_count; i++)
        entry->data[i] = copied_bases[i];
    if (args_size > 0)
        memcpy(entry->data + copied_count, args, args_size);
    journal_commit();
}

static void on_block_changed(struct block_change change, enum pool_name pool,
                             const struct moment *when)
{
    struct journal_entry *entry = journal_reserve(JOURNAL_BLOCK, 0);

    entry->block.change = change;
    entry->block.pool = pool;
    entry->block.when = *when;
    journal_commit();
}

static void note_send(struct timeline_send send)
{
    send.time_ns = clock_ns();
    journal_reserve(JOURNAL_SEND, 0)->send = send;
    journal_commit();
}

static void on_replayed(uint32_t launches, uint64_t graph, uint32_t patched)
{
    note_send((struct timeline_send){
        .graph = graph, .launches = launches, .patched = patched, .reason = REASON_NONE});
}

static void on_sent_directly(uint32_t launches, enum reason reason)
{
    note_send((struct timeline_send){.launches = launches, .reason = reason});
}

static void on_flushed(const char *call, bool waits_for_gpu)
{
    const struct backtrace *here = waits_for_gpu && knobs.dump ? backtrace_here() : NULL;
    uint64_t now = clock_ns();
    struct journal_entry *entry = journal_reserve(JOURNAL_FLUSH, 0);

    entry->flush.call = call;
    entry->flush.stack = here;
    entry->flush.time_ns = now;
    entry->flush.waits = waits_for_gpu;
    journal_commit();
}

static bool is_on_device(uint64_t address)
{
    return driver_pointer_attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
           CU_MEMORYTYPE_DEVICE;
}

void watch_note_transfer(uint64_t to, uint64_t from, uint64_t bytes)
{
    if (!observer || !knobs.dump || !from || is_on_device(from) || !is_on_device(to))
        return;

    const struct backtrace *here = backtrace_here();
    struct journal_entry *entry = journal_reserve(JOURNAL_UPLOAD, 0);

    entry->upload.to = to;
    entry->upload.bytes = bytes;
    entry->upload.stack = here;
    journal_commit();
}

/* A cache that churns would bury the findings, and the summary has the totals. */
static struct json *begin_graph_event(const char *name, const struct graph_report *graph)
{
    static _Atomic uint64_t count;
    struct json *event = count++ < MAX_GRAPH_EVENTS ? dump_begin(name) : NULL;

    if (!event)
        return NULL;
    json_number(event, "graph", graph->id);
    json_number(event, "nodes", graph->nodes);
    json_number(event, "bytes", graph->bytes);
    return event;
}

static void on_graph_built(const struct graph_report *graph, uint64_t build_ns)
{
    struct json *event = begin_graph_event("graph_built", graph);

    if (!event)
        return;
    json_number(event, "duration_us", build_ns / NS_PER_US);
    events_kernel(event, "first_kernel", graph->first);
    events_kernel(event, "last_kernel", graph->last);
    dump_end(event);
}

static void on_graph_evicted(const struct graph_report *graph, const char *cause)
{
    struct json *event = begin_graph_event("graph_evicted", graph);

    if (!event)
        return;
    json_string(event, "cause", cause);
    dump_end(event);
}

struct dated_allocation watch_date(const struct allocation *allocation)
{
    journal_lock();

    struct dated_allocation dated = tracking_date(allocation);

    journal_unlock();
    return dated;
}

void watch_start(void)
{
    static const struct observer callbacks = {
        on_launched,      on_replayed,      on_sent_directly,
        on_flushed,       on_graph_built,   on_graph_evicted,
        on_block_changed, journal_catch_up, journal_catch_up_if_short};

    events_start();
    coverage_write();
    if (!knobs.dump && knobs.mode != MODE_OBSERVE)
        return;
    if (!tracking_start()) {
        log_warn("out of memory, so steps and pointers are not tracked");
        return;
    }
    journal_start(tracking_handle);
    observer = &callbacks;
}

void watch_finish(void)
{
    journal_lock();
    tracking_finish();
    journal_unlock();
}
