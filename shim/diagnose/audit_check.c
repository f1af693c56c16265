#include "shim/diagnose/audit_check.h"

#include <stdlib.h>

#include "shim/diagnose/findings.h"
#include "shim/diagnose/watch.h"
#include "shim/report/knobs.h"
#include "shim/state/registry.h"

enum {
    MAX_SUSPECTS = 512
};

struct suspect {
    const struct kernel *kernel;
    struct audit_pointer *pointer;
    uint64_t block; /* the generation of the freed one, or 0 */
    enum certainty certainty;
};

static bool is_surer(const struct suspect *a, const struct suspect *b)
{
    return a->certainty != b->certainty ? a->certainty > b->certainty
                                        : a->pointer->is_sure > b->pointer->is_sure;
}

/* A tensor is one finding however many nodes use it. If there is no room, the least sure goes. */
static void add_suspect(struct audit_exec *exec, struct suspect new)
{
    struct suspect *rival = NULL;

    if (!exec->suspects && !(exec->suspects = calloc(MAX_SUSPECTS, sizeof new)))
        return;
    for (struct suspect *old = exec->suspects; old < exec->suspects + exec->suspect_count; old++) {
        if (new.block != 0 && old->block == new.block) {
            rival = old;
            break;
        }
        if (exec->suspect_count == MAX_SUSPECTS && (!rival || is_surer(rival, old)))
            rival = old;
    }
    if (!rival)
        exec->suspects[exec->suspect_count++] = new;
    else if (is_surer(&new, rival))
        *rival = new;
}

static void survey_work(struct audit_exec *exec, const struct audit_work *work)
{
    struct judgement found;

    for (uint32_t i = 0; i < work->pointer_count; i++) {
        if (audit_judge(&work->pointers[i], &found) == POINTER_SOUND)
            continue;
        uint64_t block = found.then.kind == ALLOCATION_BLOCK ? found.then.generation : 0;

        add_suspect(exec,
                    (struct suspect){work->kernel, &work->pointers[i], block, found.certainty});
    }
}

void audit_check_note_change(struct audit_exec *exec, const struct audit_work *work)
{
    /* Suspects point into the nodes' work. */
    if (!work || exec->suspect_count > 0) {
        exec->is_surveyed = false;
        exec->suspect_count = 0;
    } else if (exec->is_surveyed) {
        survey_work(exec, work);
    }
}

bool audit_check_begin(struct audit_exec *exec)
{
    uint64_t frees = registry_watched_frees();

    exec->launches++;
    if (!exec->is_surveyed || exec->surveyed_at != frees) {
        exec->suspect_count = 0;
        for (uint32_t i = 0; i < exec->nodes.count; i++) {
            if (!exec->nodes.all[i].disabled)
                survey_work(exec, &exec->nodes.all[i].work);
        }
        exec->is_surveyed = true;
        exec->surveyed_at = frees;
    }
    return exec->suspect_count > 0;
}

static bool is_refused(const struct audit_exec *exec)
{
    struct judgement found;

    for (uint32_t i = 0; knobs.audit == AUDIT_ERROR && i < exec->suspect_count; i++) {
        if (audit_judge(exec->suspects[i].pointer, &found) == POINTER_STALE &&
            found.certainty != STALE_POSSIBLY)
            return true;
    }
    return false;
}

bool audit_check_suspects(struct audit_exec *exec, const struct backtrace *here)
{
    bool refused = is_refused(exec);
    struct judgement found;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < exec->suspect_count; i++) {
        struct suspect suspect = exec->suspects[i];
        enum soundness soundness = audit_judge(suspect.pointer, &found);

        if (soundness != POINTER_SOUND)
            exec->suspects[kept++] = suspect;
        if (soundness != POINTER_STALE)
            continue;
        findings_stale_pointer(&(struct stale_pointer){
            .graph = exec->handle,
            .graph_serial = exec->serial,
            .launch_serial = exec->launches,
            .kernel = suspect.kernel,
            .place = suspect.pointer->place,
            .address = suspect.pointer->address,
            .then = watch_date(&found.then),
            .now = watch_date(&found.now),
            .captured = suspect.pointer->meaning.given_at,
            .replayed = here,
            .certainty = found.certainty,
            .is_pageable = found.is_pageable,
            .refused = refused,
        });
    }
    /* Others may have found no room among the suspects that are now cleared. */
    exec->is_surveyed &= kept == exec->suspect_count || exec->suspect_count < MAX_SUSPECTS;
    exec->suspect_count = kept;
    return !refused;
}

void audit_check_free(struct audit_exec *exec)
{
    audit_nodes_free(&exec->nodes);
    free(exec->suspects);
}
