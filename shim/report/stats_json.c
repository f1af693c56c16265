#include "shim/report/stats_json.h"

#include <string.h>

#include "shim/report/kept_out.h"
#include "shim/report/knobs.h"
#include "shim/report/process.h"

enum {
    FORMAT_VERSION = 1
};

static const char *const counter_keys[COUNTER_COUNT] = {
    [COUNTER_GRAPHS_BUILT] = "graphs_built",
    [COUNTER_GRAPHS_EVICTED] = "graphs_evicted",
    [COUNTER_GRAPH_LAUNCHES] = "graph_launches",
    [COUNTER_PATCHED] = "patched",
    [COUNTER_REALIGNED] = "realigned",
    [COUNTER_STATIC_MISMATCHES] = "static_mismatches",
    [COUNTER_STALE_POINTERS] = "stale_pointers",
    [COUNTER_GRAPH_NODES] = "graph_nodes",
    [COUNTER_RELOCATED_CALLS] = "relocated_calls",
};

static const char *const mode_keys[SUBMIT_MODES] = {
    [SUBMIT_FORWARD] = "forward",
    [SUBMIT_DIRECT] = "direct",
    [SUBMIT_GRAPHS] = "graphs",
    [SUBMIT_CALLER_GRAPHS] = "caller_graphs",
    [SUBMIT_GENERIC_GRAPHS] = "generic_graphs",
};

static const char *const library_keys[LIBRARY_OUTCOMES] = {
    [LIBRARY_SKIPPED] = "skipped",
    [LIBRARY_NEW] = "new",
    [LIBRARY_CHECK] = "check",
    [LIBRARY_OTHER_WORK] = "other_work",
    [LIBRARY_HOST_RESULT] = "host_result",
    [LIBRARY_FAILED] = "failed",
    [LIBRARY_VARIES] = "varies",
    [LIBRARY_DESCRIPTOR] = "descriptor",
    [LIBRARY_MEMORY] = "memory",
    [LIBRARY_BYPASS] = "bypass",
    [LIBRARY_UNSUPPORTED] = "unsupported",
    [LIBRARY_NO_REPEAT] = "no_repeat",
};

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

static void write_if(struct json *json, const char *key, bool is_known, uint64_t value)
{
    if (is_known)
        json_number(json, key, value);
    else
        json_string(json, key, NULL);
}

static void write_stretch(struct json *json, struct stretch stretch)
{
    json_number(json, "launches", stretch.launches);
    json_number(json, "time_ns", stretch.time_ns);
}

static void write_timing(struct json *json, const struct timing *timing)
{
    if (timing->window_count == 0) {
        json_string(json, "timing", NULL);
        return;
    }
    json_open_object(json, "timing");
    write_if(json, "step_launches", timing->period.steps > 0, timing_step_launches(timing));
    write_if(json, "step_ns", timing->period.steps > 0, timing_step_ns(timing));
    write_stretch(json, timing->whole);
    json_number(json, "host_ns", timing->host_ns);
    json_number(json, "gpu_ns", timing->gpu_ns);
    json_number(json, "other_ns", timing->other_ns);
    json_number(json, "full_queue_ns", timing->full_queue_ns);
    json_open_array(json, "windows");
    for (size_t i = 0; i < timing->window_count; i++) {
        json_open_object(json, NULL);
        write_stretch(json, timing->windows[i]);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

uint64_t stats_mean_nodes(const struct totals *totals)
{
    uint64_t launches = totals->counters[COUNTER_GRAPH_LAUNCHES];

    return launches ? (totals->counters[COUNTER_GRAPH_NODES] * 100 + launches / 2) / launches : 0;
}

void stats_write_json(struct json *json, const char *key, const struct stats *stats)
{
    const struct totals *totals = &stats->totals;

    json_open_object(json, key);
    json_number(json, "version", FORMAT_VERSION);
    process_write_json(json);
    json_bool(json, "finished", stats->is_final);
    json_string(json, "mode", knobs_mode_name());
    write_share(json, totals->whole);
    write_counts(json, "direct", reason_keys, totals->direct, REASON_COUNT);
    json_open_object(json, "steady");
    write_share(json, totals->steady);
    json_close_object(json);
    write_flushes(json, totals->flush_causes);
    write_counts(json, "choices", mode_keys, totals->choices, SUBMIT_MODES);
    write_counts(json, "library_calls", library_keys, totals->library_calls, LIBRARY_OUTCOMES);
    kept_out_write_json(json, "kept_out");
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        json_number(json, counter_keys[counter], totals->counters[counter]);
    if (totals->counters[COUNTER_GRAPH_LAUNCHES] > 0)
        json_hundredths(json, "nodes_per_graph_launch", stats_mean_nodes(totals));
    else
        json_string(json, "nodes_per_graph_launch", NULL);
    json_number(json, "cache_peak_bytes", totals->cache_peak_bytes);
    write_timing(json, &stats->timing);
    write_if(json, "first_replay_us", totals->whole.replayed > 0, totals->first_replay_us);
    json_string(json, "pass_through", totals->pass_through);
    json_close_object(json);
}
