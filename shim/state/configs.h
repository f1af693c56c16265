/* Launch configurations that the driver has accepted before. Only these are held, so an invalid
 * launch still fails in the program's own call, and code still loads where it did.
 *
 * Any thread may add one. One that is found stays valid until the next pause, which waits for
 * every holder and flushes whatever has it. */
#pragma once

#include "shim/state/kernels.h"
#include "shim/state/launch.h"
#include "util/inlining.h"
#include "util/table.h"

/* It has no padding. */
struct config_key {
    CUcontext context;
    CUfunction handle;
    uint32_t block[3];
    uint32_t extra_size; /* of the argument buffer, or CONFIG_USES_PARAMS */
    struct attributes attributes;
};

#define CONFIG_USES_PARAMS UINT32_MAX

enum {
    CONFIG_COPIED_PARAMS = 12
};

struct config {
    struct config_key key;
    const struct kernel *kernel;
    _Atomic(const struct config *) held_as; /* itself, or a copy that names its carveout */
    uint32_t family; /* hashes; the same in every run, so that runs are cut alike */
    uint32_t form;
    _Atomic uint32_t shared_limit; /* the most dynamic shared memory that is sure to be accepted */
    uint32_t shared_proven;
    uint8_t grid_multiple[3];
    bool is_clustered;
    uint8_t never_held;         /* why, or REASON_NONE */
    bool is_trusted;            /* by CGSHIM_TRUST */
    _Atomic uint8_t keep_out;   /* what the guard made of its code, or REASON_WARMUP until then */
    atomic_bool reaches_others; /* a launch of it has reached memory that others can read */

    /* Copied from `kernel`, which has left the processor's caches by a framework's next launch. */
    uint16_t args_size;
    uint16_t param_count;
    struct kernel_param params[CONFIG_COPIED_PARAMS]; /* unused if there are more */

    UT_hash_handle hh;
    struct config *next; /* in its code's group */
    CUfunction function; /* the handle, or a CUkernel's function in this context */
    CUmodule module;     /* of a CUfunction */
    const void *library; /* of a CUkernel: see kernels_library() */
};

static inline const struct kernel_param *config_params(const struct config *config)
{
    return LIKELY(config->param_count <= CONFIG_COPIED_PARAMS) ? config->params
                                                               : config->kernel->params;
}

/* Whether a node made for one can be patched to the other. */
static inline bool configs_share_form(const struct config *a, const struct config *b)
{
    return (a->key.extra_size == CONFIG_USES_PARAMS) == (b->key.extra_size == CONFIG_USES_PARAMS) &&
           memcmp(&a->key.attributes, &b->key.attributes, sizeof a->key.attributes) == 0 &&
           memcmp(a->grid_multiple, b->grid_multiple, sizeof a->grid_multiple) == 0;
}

/* Whether they count as the same kernel. The block may differ, and so may the code behind the name:
 * cuDNN compiles its attention kernel anew for every sequence length. */
static inline bool configs_share_family(const struct config *a, const struct config *b)
{
    return a == b || (a->kernel == b->kernel && a->key.extra_size == b->key.extra_size &&
                      configs_share_form(a, b));
}

typedef bool config_filter(const struct config *config, const void *subject);

/* With a queue's lock, and no bypass. */
const struct config *configs_find(const struct config_key *key);
bool configs_accept_grid(const struct config *config, const uint32_t grid[3]);

/* Advances whenever what was learnt of a kernel may have become untrue. */
uint64_t configs_epoch(void);

/* Records a launch that has just succeeded, unless `epoch` is over. */
void configs_learn(const struct config_key *key, uint32_t shared_bytes, bool reaches_others,
                   uint64_t epoch);
bool configs_are_full(void);

/* A config_filter whose subject is a struct code. */
bool config_may_run(const struct config *config, const void *code);

/* These go round a change of the code's attributes, during which nothing is learnt. The first
 * returns whether any configuration may run it. If none does, nothing of it is held or in a graph.
 */
bool configs_begin_change(struct code code);
void configs_end_change(void);

/* Within such a change of known code: before its limit on shared memory is set, and afterwards.
 * While another change is under way the limits stay capped, until a launch exceeds them. */
void configs_cap_shared_limits(struct code code, uint32_t most);
void configs_refresh_shared_limits(struct code code);

/* Within such a change of known code. A launch that names its shared memory carveout in an
 * attribute is not affected by its function's. The first returns whether all that are held do so.
 * The second makes later ones name the present value, and returns false if it cannot. */
bool configs_have_named_carveouts(struct code code);
bool configs_name_carveouts(struct code code);

/* During a pause. Returns whether there were any. */
bool configs_forget(config_filter *matches, const void *subject);
