#include "shim/diagnose/timeline.h"

#include <sys/param.h>

#include "shim/diagnose/events.h"
#include "shim/report/dump.h"

enum {
    MAX_ENTRIES_WRITTEN = 512
};

static const char *const KIND_NAMES[] = {
    [TIMELINE_GRAPH] = "graph", [TIMELINE_DIRECT] = "direct", [TIMELINE_CUT] = "cut"};

static const struct timeline_entry *entry_at(const struct timeline_ring *ring, uint64_t index)
{
    return &ring->entries[index % TIMELINE_LENGTH];
}

static struct timeline_entry *newest(struct timeline_ring *ring)
{
    return ring->count > 0 ? &ring->entries[(ring->count - 1) % TIMELINE_LENGTH] : NULL;
}

static void append(struct timeline_ring *ring, struct timeline_entry entry)
{
    ring->entries[ring->count++ % TIMELINE_LENGTH] = entry;
}

void timeline_add_send(struct timeline *timeline, const struct timeline_send *send)
{
    struct launch_range range = {timeline->launches_sent, timeline->launches_sent + send->launches};
    struct timeline_entry *last = newest(&timeline->sends);

    timeline->launches_sent = range.end;
    if (send->reason == REASON_NONE)
        append(&timeline->sends,
               (struct timeline_entry){range, send->time_ns, TIMELINE_GRAPH, .graph = send->graph,
                                       .patched = send->patched});
    else if (last && last->kind == TIMELINE_DIRECT && last->reason == send->reason)
        last->launches.end = range.end;
    else
        append(&timeline->sends, (struct timeline_entry){range, send->time_ns, TIMELINE_DIRECT,
                                                         .reason = send->reason});
}

/* Of several calls in a row, only the first cuts anything. A wait after it is worth showing too. */
void timeline_add_cut(struct timeline *timeline, uint64_t launches_before, const char *call,
                      bool waits, uint64_t time_ns)
{
    const struct timeline_entry *last = newest(&timeline->cuts);

    if (last && last->launches.end == launches_before && (last->waits || !waits))
        return;
    append(&timeline->cuts, (struct timeline_entry){.launches = {launches_before, launches_before},
                                                    .time_ns = time_ns,
                                                    .kind = TIMELINE_CUT,
                                                    .call = call,
                                                    .waits = waits});
}

/* Finds the first entry that ends after `launch`. Returns false if it may have been overwritten. */
static bool seek(const struct timeline_ring *ring, uint64_t launch, uint64_t *index)
{
    for (*index = ring->count; *index > 0; --*index) {
        if (ring->count - *index == TIMELINE_LENGTH)
            return false;
        if (entry_at(ring, *index - 1)->launches.end <= launch)
            break;
    }
    return true;
}

struct writer {
    struct json *json;
    uint64_t entries;
    uint64_t time_ns; /* never runs back, though a cut is noted before the sends that it causes */
};

static void write_entry(struct writer *writer, const struct timeline_entry *entry,
                        uint64_t launches)
{
    struct json *json = writer->json;

    if (writer->entries++ >= MAX_ENTRIES_WRITTEN)
        return;
    json_open_object(json, NULL);
    json_string(json, "kind", KIND_NAMES[entry->kind]);
    if (entry->kind == TIMELINE_CUT) {
        json_string(json, "call", entry->call);
        json_bool(json, "waits", entry->waits);
    } else if (entry->kind == TIMELINE_GRAPH) {
        json_number(json, "launches", launches);
        json_number(json, "graph", entry->graph);
        json_number(json, "patched", entry->patched);
    } else {
        json_number(json, "launches", launches);
        json_string(json, "reason", reason_keys[entry->reason]);
    }
    writer->time_ns = MAX(entry->time_ns, writer->time_ns);
    events_time(json, writer->time_ns);
    json_close_object(json);
}

/* Merges the two rings. A send is split where a cut or the edge of the step falls inside it. */
static void write_entries(struct writer *writer, const struct timeline *timeline,
                          struct launch_range left, uint64_t send, uint64_t cut)
{
    for (;;) {
        const struct timeline_entry *next_cut = entry_at(&timeline->cuts, cut);
        uint64_t cut_at = cut < timeline->cuts.count ? next_cut->launches.end : UINT64_MAX;

        if (cut_at <= left.start) {
            write_entry(writer, next_cut, 0);
            cut++;
            continue;
        }
        if (left.start == left.end)
            return;
        const struct timeline_entry *next_send = entry_at(&timeline->sends, send);
        uint64_t end = MIN(MIN(cut_at, left.end), next_send->launches.end);

        if (end > left.start)
            write_entry(writer, next_send, end - left.start);
        left.start = end;
        send += end == next_send->launches.end;
    }
}

bool timeline_write_step(const struct timeline *timeline, const struct step *step)
{
    uint64_t send;
    uint64_t cut;

    if (timeline->launches_sent < step->launches.end ||
        !seek(&timeline->sends, step->launches.start, &send) ||
        !seek(&timeline->cuts, step->launches.start, &cut))
        return false;
    struct writer writer = {.json = dump_begin("step_pieces")};

    if (!writer.json)
        return false;
    writer.time_ns = cut > 0 ? entry_at(&timeline->cuts, cut - 1)->time_ns : 0;
    json_number(writer.json, "step", step->number);
    json_number(writer.json, "launches", step->launches.end - step->launches.start);
    json_open_array(writer.json, "pieces");
    write_entries(&writer, timeline, step->launches, send, cut);
    json_close_array(writer.json);
    json_number(writer.json, "omitted", writer.entries - MIN(writer.entries, MAX_ENTRIES_WRITTEN));
    dump_end(writer.json);
    return true;
}
