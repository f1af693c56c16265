/* The stats object of docs/formats.md. */
#pragma once

#include <stdbool.h>

#include "shim/report/counters.h"
#include "shim/report/json.h"
#include "shim/report/timing.h"

struct stats {
    struct totals totals;
    struct timing timing;
    bool is_final;
};

/* The mean number of nodes in a launch of one of our graphs, in hundredths. */
uint64_t stats_mean_nodes(const struct totals *totals);

/* The caller keeps threads apart. */
void stats_write_json(struct json *json, const char *key, const struct stats *stats);
