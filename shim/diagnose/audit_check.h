/* Checks one of the program's executable graphs at its launch. The caller keeps threads apart.
 *
 * All its pointers are judged only after something that a graph points into has been freed. Those
 * that were not sound then are the suspects, and any other launch judges only them. */
#pragma once

#include "shim/diagnose/audit_nodes.h"

/* Zero it and set the first three members. */
struct audit_exec {
    CUgraphExec handle;
    uint64_t serial; /* a handle may be reused, this is not */
    struct audit_nodes nodes;
    uint64_t launches;
    bool is_surveyed;
    uint64_t surveyed_at; /* registry_watched_frees() then */
    struct suspect *suspects;
    uint32_t suspect_count;
};

/* Call after a node's work has been replaced or enabled, or with NULL after any other change. */
void audit_check_note_change(struct audit_exec *exec, const struct audit_work *work);

/* Counts a launch, and returns whether there are suspects to report on. */
bool audit_check_begin(struct audit_exec *exec);

/* Reports the stale ones, as launched from `here`. Returns whether the launch may go ahead. */
bool audit_check_suspects(struct audit_exec *exec, const struct backtrace *here);

void audit_check_free(struct audit_exec *exec);
