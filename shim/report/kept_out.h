/* The kernels that were kept out of graphs because a graph could change their results. */
#pragma once

#include "shim/report/counters.h"
#include "shim/report/json.h"

/* Any thread may call this, and it takes no lock. `name` is never freed. */
void kept_out_count(const char *name, enum reason reason);

/* An array of the most launched. */
void kept_out_write_json(struct json *json, const char *key);
