/* Shows the program's launches to the tracker, and reports what it finds. */
#include "shim/diagnose/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "shim/diagnose/coverage.h"
#include "shim/diagnose/findings.h"
#include "shim/diagnose/obstacles.h"
#include "shim/diagnose/timeline.h"
#include "shim/locks.h"
#include "shim/report/dump.h"
#include "shim/report/log.h"
#include "shim/state/backtrace.h"
#include "shim/state/driver.h"
#include "shim/state/observer.h"
#include "shim/state/registry.h"
#include "tracker/memory/blocks.h"
#include "tracker/steps/tracker.h"
#include "util/clock.h"
#include "util/table.h"

enum {
    MIN_WARMUP = 3, /* with less, ping-pong buffers would pass for static */
    MAX_STEPS_FOUND = 16,
    MAX_GRAPH_EVENTS = 256,
    SNAPSHOT_SPACING = 16, /* each described step has this many times the number of the last */
    KERNEL_BYTES_PER_MIB = 1 << 18, /* names get a quarter of the dump, to leave findings room */
};

struct listed_kernel {
    const struct kernel *kernel;
    UT_hash_handle hh;
};

static struct mutex lock = MUTEX(LOCK_WATCH);

static struct {
    struct tracker *tracker; /* NULL before the start and after the finish */
    struct timeline *timeline;
    struct obstacles *obstacles;
    struct step snapshot;   /* a step to describe once it has all been sent, if it has a loop */
    uint64_t next_snapshot; /* the least number of the one after that */
    uint64_t described_end; /* of the last step to be described */
    uint32_t steps_found;
    uint64_t graph_events;
    struct listed_kernel *listed; /* those that the dump has named */
    uint64_t listed_bytes;
    int saved_errno;
} watch;

static bool enter(void)
{
    mutex_lock(&lock);
    watch.saved_errno = errno;
    if (watch.tracker)
        return true;
    mutex_unlock(&lock);
    return false;
}

static void leave(void)
{
    errno = watch.saved_errno;
    mutex_unlock(&lock);
}

static uint64_t step_at(uint64_t launch)
{
    return steps_number_at(&watch.tracker->steps, &watch.tracker->history, launch);
}

static void report_step(const struct step *step)
{
    const struct loop *loop = step->loop;
    char name[READABLE_NAME_SIZE];

    if (watch.steps_found++ >= MAX_STEPS_FOUND && loop != watch.tracker->steps.main)
        return;
    log_info("the program repeats a step of length %u, which begins with %s", loop->period,
             events_kernel_name(loop->opening.kernel, name));

    struct json *event = dump_begin("step_found");

    if (!event)
        return;
    json_number(event, "step", step->number);
    json_number(event, "launches", loop->period);
    events_kernel(event, "first_kernel", loop->opening.kernel);
    dump_end(event);
}

static struct dated_allocation dated(const struct allocation *allocation)
{
    return (struct dated_allocation){*allocation, step_at(allocation->allocated.launch),
                                     step_at(allocation->freed.launch)};
}

static void report_mismatch(const struct mismatch *mismatch)
{
    struct dated_allocation old = dated(&mismatch->old.allocation);
    struct dated_allocation new = dated(&mismatch->new.allocation);

    findings_mismatch(mismatch, &old, &new);
}

static void write_path_node(struct json *json, const struct path_node *node, uint32_t id)
{
    json_open_object(json, NULL);
    json_number(json, "id", id);
    if (node->parent < 0)
        json_string(json, "parent", NULL);
    else
        json_number(json, "parent", (uint64_t)node->parent);
    json_number(json, "launches", node->launches);
    json_number(json, "visits", node->visits);
    events_kernel(json, "first_kernel", node->first);
    events_kernel(json, "last_kernel", node->last);
    json_close_object(json);
}

static void write_paths(void)
{
    struct json *event = dump_begin("paths");
    struct path_tree tree;

    if (!event)
        return;
    paths_tree(&watch.tracker->paths, &tree);
    json_number(event, "static_pointers", tree.static_pointers);
    json_number(event, "dynamic_pointers", tree.dynamic_pointers);
    json_open_array(event, "nodes");
    for (uint32_t id = 0; id < tree.node_count; id++)
        write_path_node(event, &tree.nodes[id], id);
    json_close_array(event);
    dump_end(event);
}

static void describe_step(const struct step *step)
{
    if (step->launches.end != watch.described_end && timeline_write_step(watch.timeline, step))
        watch.described_end = step->launches.end;
    write_paths();
    obstacles_write_step(watch.obstacles, watch.tracker, registry_lock(), step);
    registry_unlock();
}

/* A few steps are described along the way, so that a killed program leaves some behind. */
static void take_snapshot_if_due(void)
{
    const struct step *latest = tracker_latest_step(watch.tracker);

    if (!watch.snapshot.loop && latest && latest->number >= watch.next_snapshot) {
        watch.snapshot = *latest;
        watch.next_snapshot = (latest->number + 1) * SNAPSHOT_SPACING;
    }
    if (watch.snapshot.loop && watch.timeline->launches_sent >= watch.snapshot.launches.end) {
        describe_step(&watch.snapshot);
        watch.snapshot.loop = NULL;
    }
}

/* Names a kernel in the dump at its first launch, so that a killed program leaves its list too. */
static void list_kernel(const struct kernel *kernel)
{
    struct listed_kernel *entry;

    if (watch.listed_bytes >= (uint64_t)knobs.dump_mb * KERNEL_BYTES_PER_MIB)
        return;
    HASH_FIND_PTR(watch.listed, &kernel, entry);
    if (entry || !(entry = malloc(sizeof *entry)))
        return;
    entry->kernel = kernel;
    HASH_ADD_PTR(watch.listed, kernel, entry);
    if (!TABLE_ADDED(entry)) {
        free(entry);
        return;
    }

    struct json *event = dump_begin("kernel");

    if (!event)
        return;
    events_kernel(event, "kernel", kernel);
    json_string(event, "symbol", kernel->name);
    watch.listed_bytes += event->length;
    dump_end(event);
}

void watch_finish(void)
{
    if (!enter())
        return;
    tracker_finish(watch.tracker, registry_lock());
    registry_unlock();

    const struct step *latest = tracker_latest_step(watch.tracker);

    if (latest)
        describe_step(latest);
    findings_write_counts();
    TABLE_FREE_ALL(watch.listed);
    tracker_destroy(watch.tracker);
    watch.tracker = NULL;
    leave();
}

static void on_launched(const struct kernel *kernel, const void *args, uint32_t args_size,
                        const uint64_t *copied_bases, uint32_t copied_count)
{
    struct tracked_launch launch = {kernel, args, args_size, copied_bases, copied_count};

    if (!enter())
        return;
    if (kernel && knobs.dump)
        list_kernel(kernel);
    tracker_launch(watch.tracker, registry_lock(), &launch);
    registry_note_launches(watch.tracker->history.count);
    registry_unlock();
    take_snapshot_if_due();
    leave();
}

static void on_replayed(uint32_t launches, uint64_t graph, uint32_t patched)
{
    if (!enter())
        return;
    timeline_add_graph(watch.timeline, launches, graph, patched);
    leave();
}

static void on_sent_directly(uint32_t launches, enum reason reason)
{
    if (!enter())
        return;
    timeline_add_direct(watch.timeline, launches, reason);
    leave();
}

static void on_flushed(const char *call, bool waits_for_gpu)
{
    const struct backtrace *here = waits_for_gpu && knobs.dump ? backtrace_here() : NULL;

    if (!enter())
        return;
    timeline_add_cut(watch.timeline, watch.tracker->history.count, call, waits_for_gpu);
    if (waits_for_gpu) {
        obstacles_add_call(watch.obstacles,
                           (struct step_obstacle){STEP_SYNC, call, here,
                                                  .launches_before = watch.tracker->history.count});
        tracker_wait(watch.tracker, registry_lock());
        registry_unlock();
    }
    leave();
}

static bool is_on_device(uint64_t address)
{
    return driver_pointer_attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
           CU_MEMORYTYPE_DEVICE;
}

void watch_note_transfer(uint64_t to, uint64_t from, uint64_t bytes)
{
    if (!knobs.dump || !from || is_on_device(from) || !is_on_device(to))
        return;
    struct step_obstacle upload = {STEP_UPLOAD, .stack = backtrace_here(), .bytes = bytes};

    if (!enter())
        return;
    const struct allocation *target = blocks_find_innermost(registry_lock(), to);

    upload.target = target ? target->generation : 0;
    registry_unlock();
    upload.launches_before = watch.tracker->history.count;
    obstacles_add_call(watch.obstacles, upload);
    leave();
}

/* A cache that churns would bury the findings, and the summary has the totals. */
static struct json *begin_graph_event(const char *name, const struct graph_report *graph)
{
    if (!enter())
        return NULL;
    bool is_wanted = watch.graph_events++ < MAX_GRAPH_EVENTS;

    leave();
    struct json *event = is_wanted ? dump_begin(name) : NULL;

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
    if (!enter())
        return (struct dated_allocation){.allocation = *allocation};
    struct dated_allocation result = dated(allocation);

    leave();
    return result;
}

void watch_start(void)
{
    static const struct observer callbacks = {on_launched, on_replayed,    on_sent_directly,
                                              on_flushed,  on_graph_built, on_graph_evicted};
    struct pointer_rules rules = {.alignment = knobs.align,
                                  .warmup = MAX(knobs.warmup, MIN_WARMUP)};
    struct tracker_listener listener = {report_step, report_mismatch};

    events_start();
    coverage_write();
    if (!knobs.dump && knobs.mode != MODE_OBSERVE)
        return;
    watch.timeline = calloc(1, sizeof *watch.timeline);
    watch.obstacles = calloc(1, sizeof *watch.obstacles);
    watch.tracker = watch.timeline && watch.obstacles ? tracker_create(rules, listener) : NULL;
    if (watch.tracker)
        observer = &callbacks;
    else
        log_warn("out of memory, so steps and pointers are not tracked");
}
