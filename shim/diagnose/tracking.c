#include "shim/diagnose/tracking.h"

#include <stdlib.h>
#include <sys/param.h>

#include "shim/diagnose/findings.h"
#include "shim/diagnose/obstacles.h"
#include "shim/report/dump.h"
#include "shim/report/log.h"
#include "shim/state/registry.h"
#include "tracker/memory/blocks.h"
#include "tracker/steps/tracker.h"
#include "util/table.h"

enum {
    MIN_WARMUP = 3, /* with less, ping-pong buffers would pass for static */
    MAX_STEPS_FOUND = 16,
    SNAPSHOT_SPACING = 16, /* each described step has this many times the number of the last */
    KERNEL_BYTES_PER_MIB = 1 << 18, /* names get a quarter of the dump, to leave findings room */
};

struct listed_kernel {
    const struct kernel *kernel;
    UT_hash_handle hh;
};

static struct {
    struct tracker *tracker; /* NULL before the start and after the finish */
    struct timeline *timeline;
    struct obstacles *obstacles;
    struct step snapshot;   /* a step to describe once it has all been sent, if it has a loop */
    uint64_t next_snapshot; /* the least number of the one after that */
    uint64_t described_end; /* of the last step to be described */
    uint32_t steps_found;
    struct listed_kernel *listed; /* those that the dump has named */
    uint64_t listed_bytes;
} tracking;

static uint64_t step_at(uint64_t launch)
{
    return steps_number_at(&tracking.tracker->steps, &tracking.tracker->history, launch);
}

static void report_step(const struct step *step)
{
    const struct loop *loop = step->loop;
    char name[READABLE_NAME_SIZE];

    if (tracking.steps_found++ >= MAX_STEPS_FOUND && loop != tracking.tracker->steps.main)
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
    paths_tree(&tracking.tracker->paths, &tree);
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
    if (step->launches.end != tracking.described_end &&
        timeline_write_step(tracking.timeline, step))
        tracking.described_end = step->launches.end;
    write_paths();
    obstacles_write_step(tracking.obstacles, tracking.tracker, registry_lock(), step);
    registry_unlock();
}

/* A few steps are described along the way, so that a killed program leaves some behind. */
static void take_snapshot_if_due(void)
{
    const struct step *latest = tracker_latest_step(tracking.tracker);

    if (!tracking.snapshot.loop && latest && latest->number >= tracking.next_snapshot) {
        tracking.snapshot = *latest;
        tracking.next_snapshot = (latest->number + 1) * SNAPSHOT_SPACING;
    }
    if (tracking.snapshot.loop &&
        tracking.timeline->launches_sent >= tracking.snapshot.launches.end) {
        describe_step(&tracking.snapshot);
        tracking.snapshot.loop = NULL;
    }
}

/* Names a kernel in the dump at its first launch, so that a killed program leaves its list too. */
static void list_kernel(const struct kernel *kernel)
{
    struct listed_kernel *entry;

    if (tracking.listed_bytes >= (uint64_t)knobs.dump_mb * KERNEL_BYTES_PER_MIB)
        return;
    HASH_FIND_PTR(tracking.listed, &kernel, entry);
    if (entry || !(entry = malloc(sizeof *entry)))
        return;
    entry->kernel = kernel;
    HASH_ADD_PTR(tracking.listed, kernel, entry);
    if (!TABLE_ADDED(entry)) {
        free(entry);
        return;
    }

    struct json *event = dump_begin("kernel");

    if (!event)
        return;
    events_kernel(event, "kernel", kernel);
    json_string(event, "symbol", kernel->name);
    tracking.listed_bytes += event->length;
    dump_end(event);
}

static void track_launch(const struct journal_entry *entry)
{
    uint32_t copied = entry->launch.copied_count;
    struct tracked_launch launch = {entry->launch.kernel, entry->data + copied,
                                    entry->data_size - copied * (uint32_t)sizeof *entry->data,
                                    entry->data, copied};

    if (launch.kernel && knobs.dump)
        list_kernel(launch.kernel);
    tracker_launch(tracking.tracker, registry_lock(), &launch);
    registry_note_launches(tracking.tracker->history.count);
    registry_unlock();
    take_snapshot_if_due();
}

static void track_flush(const struct journal_entry *entry)
{
    uint64_t launches = tracking.tracker->history.count;

    timeline_add_cut(tracking.timeline, launches, entry->flush.call, entry->flush.waits,
                     entry->flush.time_ns);
    if (!entry->flush.waits)
        return;
    obstacles_add_call(tracking.obstacles,
                       (struct step_obstacle){STEP_SYNC, entry->flush.call, entry->flush.stack,
                                              .launches_before = launches});
    tracker_wait(tracking.tracker, registry_lock());
    registry_unlock();
}

static void track_upload(const struct journal_entry *entry)
{
    const struct allocation *target = blocks_find_innermost(registry_lock(), entry->upload.to);
    struct step_obstacle upload = {STEP_UPLOAD, .stack = entry->upload.stack,
                                   .bytes = entry->upload.bytes,
                                   .target = target ? target->generation : 0,
                                   .launches_before = tracking.tracker->history.count};

    registry_unlock();
    obstacles_add_call(tracking.obstacles, upload);
}

void tracking_handle(const struct journal_entry *entry)
{
    if (entry->kind == JOURNAL_BLOCK)
        registry_enter_block(entry->block.change, entry->block.pool, entry->block.when);
    else if (!tracking.tracker)
        return;
    else if (entry->kind == JOURNAL_LAUNCH)
        track_launch(entry);
    else if (entry->kind == JOURNAL_FLUSH)
        track_flush(entry);
    else if (entry->kind == JOURNAL_UPLOAD)
        track_upload(entry);
    else
        timeline_add_send(tracking.timeline, &entry->send);
}

struct dated_allocation tracking_date(const struct allocation *allocation)
{
    return tracking.tracker ? dated(allocation)
                            : (struct dated_allocation){.allocation = *allocation};
}

bool tracking_start(void)
{
    struct pointer_rules rules = {.alignment = knobs.align,
                                  .warmup = MAX(knobs.warmup, MIN_WARMUP)};
    struct tracker_listener listener = {report_step, report_mismatch};

    tracking.timeline = calloc(1, sizeof *tracking.timeline);
    tracking.obstacles = calloc(1, sizeof *tracking.obstacles);
    if (tracking.timeline && tracking.obstacles)
        tracking.tracker = tracker_create(rules, listener);
    return tracking.tracker != NULL;
}

void tracking_finish(void)
{
    if (!tracking.tracker)
        return;
    tracker_finish(tracking.tracker, registry_lock());
    registry_unlock();

    const struct step *latest = tracker_latest_step(tracking.tracker);

    if (latest)
        describe_step(latest);
    findings_write_counts();
    TABLE_FREE_ALL(tracking.listed);
    tracker_destroy(tracking.tracker);
    tracking.tracker = NULL;
}
