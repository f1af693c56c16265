#include "shim/state/configs.h"

#include <stdlib.h>
#include <sys/param.h>

#include "shim/locks.h"
#include "shim/report/globs.h"
#include "shim/report/log.h"
#include "shim/state/args.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/settings.h"
#include "util/hash.h"
#include "util/names.h"

enum {
    MAX_CONFIGS = 32768,
    RECENT_CONFIGS = 4096
};

/* A peer may be waiting for these. */
#define COLLECTIVE_KERNELS "*ncclDevKernel*,*ncclKernel*,*ncclSym*,*nvshmemi_*"

static struct {
    struct mutex lock;
    struct config *all;
    struct config *groups[CODE_GROUPS];
    atomic_uint changes_under_way;
    /* Nearly every look-up ends here, with no lock and at the cost of one cache line. */
    _Atomic(const struct config *) recent[RECENT_CONFIGS];
} configs = {.lock = MUTEX(LOCK_CONFIGS)};

static struct config *find(const struct config_key *key)
{
    struct config *config;

    HASH_FIND(hh, configs.all, key, sizeof *key, config);
    return config;
}

/* With one branch. After a chain of them, compilers take the rest of the launch path for rare. */
static bool is_key(const struct config_key *a, const struct config_key *b)
{
    return (((uintptr_t)a->handle ^ (uintptr_t)b->handle) |
            ((uintptr_t)a->context ^ (uintptr_t)b->context) | (a->block[0] ^ b->block[0]) |
            (a->block[1] ^ b->block[1]) | (a->block[2] ^ b->block[2]) |
            (a->extra_size ^ b->extra_size) |
            (memcmp(&a->attributes, &b->attributes, sizeof a->attributes) != 0)) == 0;
}

SLOW_PATH static const struct config *find_and_keep(struct config_key key,
                                                    _Atomic(const struct config *) *slot)
{
    mutex_lock(&configs.lock);

    const struct config *config = find(&key);

    atomic_store_explicit(slot, config, memory_order_release);
    mutex_unlock(&configs.lock);
    return config;
}

const struct config *configs_find(const struct config_key *key)
{
    uint64_t hash = hash_mix((uintptr_t)key->handle, key->block[0] + (key->block[1] << 11));
    _Atomic(const struct config *) *slot = &configs.recent[hash % RECENT_CONFIGS];
    /* Acquire: another thread may have made it, under no lock that this one has taken. */
    const struct config *config = atomic_load_explicit(slot, memory_order_acquire);

    if (UNLIKELY(!config) || UNLIKELY(!is_key(&config->key, key)))
        return find_and_keep(*key, slot);
    return config;
}

bool configs_accept_grid(const struct config *config, const uint32_t grid[3])
{
    /* The limits of every device that the supported drivers run. Zero wraps round. */
    if (UNLIKELY(grid[0] - 1 >= INT32_MAX || grid[1] - 1 >= UINT16_MAX ||
                 grid[2] - 1 >= UINT16_MAX))
        return false;
    for (int axis = 0; UNLIKELY(config->is_clustered) && axis < 3; axis++)
        if (grid[axis] % config->grid_multiple[axis] != 0)
            return false;
    return true;
}

static bool query(const struct config *config, CUfunction_attribute attribute, int *value)
{
    return driver.cuFuncGetAttribute(value, attribute, config->function) == CUDA_SUCCESS;
}

/* Whether a cluster fits also depends on its shared memory, so there only experience counts. */
static uint32_t shared_limit(const struct config *config)
{
    int allowed;

    if (!query(config, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, &allowed))
        return 0;
    if (config->is_clustered && config->shared_proven < (uint32_t)allowed)
        return config->shared_proven;
    return (uint32_t)allowed;
}

static bool describe_cluster(struct config *config)
{
    static const CUfunction_attribute required[] = {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                                                    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
                                                    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH};

    for (int axis = 0; axis < 3; axis++) {
        int size = config->key.attributes.cluster[axis];

        if (size == 0 && !query(config, required[axis], &size))
            return false;
        /* The preferred size is a multiple of the other, and must divide the grid too. */
        if (size < config->key.attributes.preferred_cluster[axis])
            size = config->key.attributes.preferred_cluster[axis];
        config->grid_multiple[axis] = (uint8_t)(size > 1 ? size : 1);
        config->is_clustered |= size > 1;
    }
    return true;
}

static bool describe_origin(struct config *config, CUkernel library_kernel)
{
    if (!library_kernel) {
        config->function = config->key.handle;
        return driver.cuFuncGetModule(&config->module, config->function) == CUDA_SUCCESS;
    }
    config->library = kernels_library(library_kernel);
    return driver.cuKernelGetFunction(&config->function, library_kernel) == CUDA_SUCCESS;
}

/* `globs` may be NULL. */
static bool is_named_in(const char *globs, const char *name)
{
    char readable[READABLE_NAME_SIZE];

    return globs && (text_matches_globs(globs, name) ||
                     text_matches_globs(globs, names_readable(name, readable)));
}

static enum reason why_never_held(const struct kernel *kernel)
{
    if (text_matches_globs(COLLECTIVE_KERNELS, kernel->name) ||
        is_named_in(knobs.exclude, kernel->name))
        return REASON_EXCLUDED;
    return kernel->param_count > ARGS_MAX_PARAMS ? REASON_UNSUPPORTED : REASON_NONE;
}

static void identify(struct config *config)
{
    const struct kernel *kernel = config->kernel;
    const struct config_key *key = &config->key;
    uint64_t hash =
        hash_bytes(key->extra_size == CONFIG_USES_PARAMS, &key->attributes, sizeof key->attributes);

    config->form = (uint32_t)hash_bytes(hash, config->grid_multiple, sizeof config->grid_multiple);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every configuration has a kernel
    hash = hash_bytes(hash_mix(config->form, key->extra_size), kernel->name, strlen(kernel->name));
    config->family =
        (uint32_t)hash_bytes(hash, kernel->params, kernel->param_count * sizeof *kernel->params);
}

static void copy_layout(struct config *config)
{
    const struct kernel *kernel = config->kernel;

    _Static_assert(KERNEL_MAX_ARGS_SIZE <= UINT16_MAX && KERNEL_MAX_PARAMS <= UINT16_MAX,
                   "the copies are too narrow");
    config->args_size = (uint16_t)kernel->args_size;
    config->param_count = (uint16_t)kernel->param_count;
    if (kernel->param_count <= CONFIG_COPIED_PARAMS)
        memcpy(config->params, kernel->params, kernel->param_count * sizeof *kernel->params);
}

static bool describe(struct config *config)
{
    struct code code = kernels_find_code(config->key.handle);

    config->kernel = code.kernel;
    if (!config->kernel || !describe_origin(config, code.library_handle) ||
        !describe_cluster(config))
        return false;

    identify(config);
    copy_layout(config);
    config->never_held = why_never_held(config->kernel);
    config->is_trusted = is_named_in(knobs.trust, config->kernel->name);
    config->keep_out = REASON_WARMUP;
    config->shared_limit = shared_limit(config);
    return true;
}

/* With the lock. Returns whether the table took `learnt`. */
static bool add(struct config *learnt)
{
    struct config *known = find(&learnt->key);

    if (known) {
        known->shared_proven = MAX(known->shared_proven, learnt->shared_proven);
        known->shared_limit = MAX(known->shared_limit, learnt->shared_limit);
        return false;
    }
    learnt->held_as = learnt;
    HASH_ADD(hh, configs.all, key, sizeof learnt->key, learnt);
    if (!TABLE_ADDED(learnt))
        return false;
    LL_PREPEND(configs.groups[code_group(learnt->kernel)], learnt);
    return true;
}

/* Both only ever grow. */
uint64_t configs_epoch(void)
{
    return bypass_epoch() + settings_changes();
}

void configs_learn(const struct config_key *key, uint32_t shared_bytes, bool reaches_others,
                   uint64_t epoch)
{
    static atomic_bool warned;
    struct config *config = malloc(sizeof *config);

    if (config)
        *config = (struct config){
            .key = *key, .shared_proven = shared_bytes, .reaches_others = reaches_others};
    if (!config || !describe(config)) {
        if (!atomic_exchange(&warned, true))
            log_warn("a kernel could not be recorded, so its launches are forwarded");
        free(config);
        return;
    }
    mutex_lock(&configs.lock);

    /* In this order, since a change advances the epoch before it ends. */
    bool added = configs.changes_under_way == 0 && configs_epoch() == epoch &&
                 bypass_reason() == REASON_NONE && add(config);

    mutex_unlock(&configs.lock);
    if (!added)
        free(config);
}

bool configs_are_full(void)
{
    mutex_lock(&configs.lock);

    bool full = HASH_COUNT(configs.all) >= MAX_CONFIGS;

    mutex_unlock(&configs.lock);
    return full;
}

bool config_may_run(const struct config *config, const void *code)
{
    CUfunction handle = config->key.handle;
    struct code own = {config->kernel, handle == config->function ? NULL : (CUkernel)handle};

    return code_may_be_same(own, *(const struct code *)code);
}

bool configs_begin_change(struct code code)
{
    mutex_lock(&configs.lock);
    configs.changes_under_way++;

    const struct config *config = configs.groups[code_group(code.kernel)];

    while (config && !config_may_run(config, &code))
        config = config->next;
    mutex_unlock(&configs.lock);
    return config || !code.kernel;
}

void configs_end_change(void)
{
    configs.changes_under_way--;
}

void configs_cap_shared_limits(struct code code, uint32_t most)
{
    struct config *config;

    mutex_lock(&configs.lock);
    LL_FOREACH (configs.groups[code_group(code.kernel)], config)
        if (config->shared_limit > most && config_may_run(config, &code))
            config->shared_limit = most;
    mutex_unlock(&configs.lock);
}

void configs_refresh_shared_limits(struct code code)
{
    struct config *config;

    mutex_lock(&configs.lock);
    /* The driver may be about to get a lower limit from the other change. */
    LL_FOREACH (configs.groups[code_group(code.kernel)], config)
        if (configs.changes_under_way == 1 && config_may_run(config, &code))
            config->shared_limit = shared_limit(config);
    mutex_unlock(&configs.lock);
}

static bool names_carveout(const struct config *config)
{
    return attributes_have(&config->key.attributes,
                           CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
}

bool configs_have_named_carveouts(struct code code)
{
    mutex_lock(&configs.lock);

    const struct config *config = configs.groups[code_group(code.kernel)];

    while (config && (names_carveout(config->held_as) || !config_may_run(config, &code)))
        config = config->next;
    mutex_unlock(&configs.lock);
    return !config;
}

/* With the lock. Launches are checked against the original, so the copy needs no limits. */
static const struct config *add_copy(const struct config *original, const struct config_key *key)
{
    struct config *copy = malloc(sizeof *copy);

    if (!copy)
        return NULL;
    *copy = (struct config){
        .key = *key,
        .kernel = original->kernel,
        .is_trusted = original->is_trusted,
        .keep_out = original->keep_out,
        .reaches_others = original->reaches_others,
        .function = original->function,
        .module = original->module,
        .library = original->library,
    };
    memcpy(copy->grid_multiple, original->grid_multiple, sizeof copy->grid_multiple);
    identify(copy);
    copy_layout(copy);
    if (add(copy))
        return copy;
    free(copy);
    return NULL;
}

/* With the lock. The driver is asked, since a function's setting overrides its kernel's. */
static bool name_carveout(struct config *config)
{
    struct config_key key = config->key;
    int percent;

    /* The default has no number that a launch could name. */
    if (!query(config, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, &percent) || percent < 0)
        return false;
    key.attributes.present |= 1U << CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
    key.attributes.carveout = (uint8_t)percent;

    const struct config *named = find(&key);

    if (!named && !(named = add_copy(config, &key)))
        return false;
    atomic_store_explicit(&config->held_as, named, memory_order_release);
    return true;
}

bool configs_name_carveouts(struct code code)
{
    mutex_lock(&configs.lock);

    struct config *config = configs.groups[code_group(code.kernel)];

    while (config &&
           (names_carveout(config) || !config_may_run(config, &code) || name_carveout(config)))
        config = config->next;
    mutex_unlock(&configs.lock);
    return !config;
}

bool configs_forget(config_filter *matches, const void *subject)
{
    bool any = false;
    struct config *config;
    struct config *next;

    mutex_lock(&configs.lock);
    for (size_t i = 0; i < RECENT_CONFIGS; i++)
        atomic_store_explicit(&configs.recent[i], NULL, memory_order_relaxed);
    memset(configs.groups, 0, sizeof configs.groups);
    HASH_ITER (hh, configs.all, config, next) {
        if (matches(config, subject)) {
            HASH_DEL(configs.all, config);
            free(config);
            any = true;
        } else {
            LL_PREPEND(configs.groups[code_group(config->kernel)], config);
        }
    }
    mutex_unlock(&configs.lock);
    return any;
}
