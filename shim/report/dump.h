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

/* Ends an event that has a json_counter() at `position`. Returns where that is in the file, or 0 if
 * the event was left out. */
uint64_t dump_end_with_counter(struct json *event, size_t position);

/* Gives that counter a new value, if the dump is a regular file. */
void dump_set_counter(uint64_t offset, uint64_t value);

/* Call at exit, before the last events: they may use the room that the size cap kept for them. */
void dump_use_reserve(void);

/* Closes the dump. Called by stats_finish(). */
void dump_finish(void);
