/* Reports each finding once, to the stats, the log and the dump, and from then on counts it.
 * Any thread may call these. */
#pragma once

#include "shim/diagnose/audit_judge.h"
#include "shim/diagnose/events.h"
#include "tracker/steps/pointers.h"

struct stale_pointer {
    const void *graph;
    uint64_t graph_serial;  /* a handle may be reused, this is not */
    uint64_t launch_serial; /* counts this graph's launches */
    const struct kernel *kernel;
    struct word_place place;
    uint64_t address;
    struct dated_allocation then;
    struct dated_allocation now;
    const struct backtrace *captured; /* either may be NULL */
    const struct backtrace *replayed;
    enum certainty certainty;
    bool is_pageable;
    bool refused;
};

void findings_mismatch(const struct mismatch *mismatch, const struct dated_allocation *old,
                       const struct dated_allocation *new);
void findings_stale_pointer(const struct stale_pointer *stale);

/* Brings the counts in the dump up to date, if they are behind. */
void findings_write_counts(void);
