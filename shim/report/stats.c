/* CGSHIM_STATS: the counters as JSON and as a sentence. */
#include "shim/report/stats.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "shim/report/counters.h"
#include "shim/report/dump.h"
#include "shim/report/kept_out.h"
#include "shim/report/log.h"
#include "shim/report/output.h"
#include "shim/report/process.h"

enum {
    FORMAT_VERSION = 1,
    TEXT_SIZE = 320 * 1024, /* for a flush by every driver function, and the kernels kept out */
};

static const char *const counter_keys[COUNTER_COUNT] = {
    [COUNTER_GRAPHS_BUILT] = "graphs_built",     [COUNTER_GRAPHS_EVICTED] = "graphs_evicted",
    [COUNTER_GRAPH_LAUNCHES] = "graph_launches", [COUNTER_PATCHED] = "patched",
    [COUNTER_REALIGNED] = "realigned",           [COUNTER_STATIC_MISMATCHES] = "static_mismatches",
    [COUNTER_STALE_POINTERS] = "stale_pointers", [COUNTER_GRAPH_NODES] = "graph_nodes",
};

static const char *const mode_keys[SUBMIT_MODES] = {
    [SUBMIT_FORWARD] = "forward",
    [SUBMIT_DIRECT] = "direct",
    [SUBMIT_GRAPHS] = "graphs",
    [SUBMIT_CALLER_GRAPHS] = "caller_graphs",
    [SUBMIT_GENERIC_GRAPHS] = "generic_graphs",
};

static struct output output;

static void write_share(struct json *json, struct share share)
{
    json_number(json, "launches", share.launches);
    json_number(json, "replayed", share.replayed);
}

/* An object of the counts that are not zero. */
static void write_counts(struct json *json, const char *key, const char *const *keys,
                         const uint64_t *counts, int count)
{
    json_open_object(json, key);
    for (int i = 0; i < count; i++) {
        if (counts[i] > 0)
            json_number(json, keys[i], counts[i]);
    }
    json_close_object(json);
}

static const struct flush_cause *find_cause(const struct flush_cause *list, const char *name)
{
    while (list && strcmp(list->name, name) != 0)
        list = list->next;
    return list;
}

/* The versions and variants of one call are separate causes with one name. */
static void write_flushes(struct json *json, const struct flush_cause *causes)
{
    json_open_object(json, "flushes");
    for (const struct flush_cause *cause = causes; cause; cause = cause->next) {
        uint64_t count = 0;

        if (find_cause(causes, cause->name) != cause)
            continue;
        for (const struct flush_cause *same = cause; same;
             same = find_cause(same->next, same->name))
            count += atomic_load(&same->count);
        json_number(json, cause->name, count);
    }
    json_close_object(json);
}

static void write_totals(struct json *json, const char *key, const struct totals *totals)
{
    json_open_object(json, key);
    json_number(json, "version", FORMAT_VERSION);
    process_write_json(json);
    json_string(json, "mode", knobs_mode_name());
    write_share(json, totals->whole);
    write_counts(json, "direct", reason_keys, totals->direct, REASON_COUNT);
    json_open_object(json, "steady");
    write_share(json, totals->steady);
    json_close_object(json);
    write_flushes(json, totals->flush_causes);
    write_counts(json, "choices", mode_keys, totals->choices, SUBMIT_MODES);
    kept_out_write_json(json, "kept_out");
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        json_number(json, counter_keys[counter], totals->counters[counter]);
    json_number(json, "cache_peak_bytes", totals->cache_peak_bytes);
    if (totals->whole.replayed > 0)
        json_number(json, "first_replay_us", totals->first_replay_us);
    else
        json_string(json, "first_replay_us", NULL);
    json_string(json, "pass_through", totals->pass_through);
    json_close_object(json);
}

static void write_file(const struct totals *totals)
{
    static char text[TEXT_SIZE];
    struct json json = {.text = text, .capacity = sizeof text};

    write_totals(&json, NULL, totals);
    json_end_line(&json);
    if (json.overflowed)
        log_warn("giving up on CGSHIM_STATS: the counters take more than %d bytes", TEXT_SIZE);
    else
        output_write(&output, &json);
    output_close(&output);
}

static void finish_dump(const struct totals *totals)
{
    dump_use_reserve();

    struct json *event = dump_begin("summary");

    if (event) {
        write_totals(event, "stats", totals);
        dump_end(event);
    }
    dump_finish();
}

static uint64_t percent_replayed(struct share share)
{
    return share.launches > 0 ? share.replayed * 100 / share.launches : 0;
}

static void log_summary(const struct totals *totals)
{
    enum reason top = 0;

    for (int reason = 0; reason < REASON_COUNT; reason++) {
        if (totals->direct[reason] > totals->direct[top])
            top = reason;
    }
    log_info("replayed %" PRIu64 " of %" PRIu64 " launches (%" PRIu64 "%%, and %" PRIu64
             "%% in the steady state); graphs built: %" PRIu64 "; top reason for the rest: %s",
             totals->whole.replayed, totals->whole.launches, percent_replayed(totals->whole),
             percent_replayed(totals->steady), totals->counters[COUNTER_GRAPHS_BUILT],
             totals->direct[top] > 0 ? reason_keys[top] : "none");
}

void stats_start(void)
{
    int saved_errno = errno;

    if (knobs.stats)
        output_open(&output, "CGSHIM_STATS", knobs.stats);
    errno = saved_errno;
}

void stats_finish(void)
{
    int saved_errno = errno;
    struct totals totals;

    counters_read(&totals);
    if (output.is_open)
        write_file(&totals);
    finish_dump(&totals);
    log_summary(&totals);
    errno = saved_errno;
}
