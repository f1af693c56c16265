/* CGSHIM_DUMP: one JSON object per line, each written whole, so that a kill loses nothing. */
#pragma once

#include <stdbool.h>

#include "shim/report/json.h"

/* Opens the file, if one was asked for, and writes the header. */
void dump_start(void);

/* Starts an event with its "event" and "time_us" fields. Returns NULL if there is no dump, or no
 * longer one; otherwise the caller has the dump to itself until dump_end(). */
struct json *dump_begin(const char *event);
void dump_end(struct json *event);

/* Call at exit, before the last events: they may use the room that the size cap kept for them. */
void dump_use_reserve(void);

/* Closes the dump. Called by stats_finish(). */
void dump_finish(void);
