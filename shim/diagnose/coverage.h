/* Tells the dump what was checked, and what could not be seen. Any thread may call these. */
#pragma once

#include "shim/diagnose/audit_nodes.h"

struct program_graph {
    CUgraphExec handle;
    uint64_t id; /* counts from 0, in the order of instantiation */
    uint64_t launches;
    const struct audit_nodes *nodes;
    const struct backtrace *instantiated;
};

/* Which pools have reported blocks, and whether Python's lines can be read. */
void coverage_write(void);

/* Describes one of the program's graphs, if it is among the first. */
void coverage_write_graph(const struct program_graph *graph);

/* For a pointer into a driver allocation that has no block there: whether a pool that reports
 * nothing may have handed it out. */
bool coverage_is_in_doubt(uint64_t address, uint64_t base, enum allocation_kind kind);
