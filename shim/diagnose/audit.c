/* CGSHIM_AUDIT: keeps the pointers of each of the program's executable graphs, and checks them at
 * a launch if anything has been freed since they were last found sound. */
#include "shim/diagnose/audit.h"

#include <stdlib.h>

#include "shim/diagnose/audit_binding.h"
#include "shim/diagnose/audit_nodes.h"
#include "shim/diagnose/findings.h"
#include "shim/diagnose/watch.h"
#include "shim/locks.h"
#include "shim/report/knobs.h"
#include "shim/state/registry.h"
#include "util/table.h"

#define UNCHECKED UINT64_MAX

enum {
    LIVE_CACHE_SIZE = 256
};

struct exec {
    CUgraphExec handle;
    uint64_t serial;
    uint64_t sound_at_frees; /* registry_frees() when it was last found sound, or UNCHECKED */
    struct audit_nodes nodes;
    uint32_t last_found; /* programs tend to update nodes in order */
    UT_hash_handle hh;
};

/* One launch's check. A graph has many pointers into few allocations, so it notes the live ones. */
struct check {
    const struct exec *exec;
    uint64_t live_generations[LIVE_CACHE_SIZE];
    bool is_sound;
};

static struct mutex lock = MUTEX(LOCK_AUDIT);
static struct exec *execs;
static uint64_t exec_serial;
static uint64_t check_serial;

static bool is_on(void)
{
    return knobs.audit != AUDIT_OFF && audit_nodes_are_readable();
}

static struct exec *find_exec(CUgraphExec handle)
{
    struct exec *exec;

    HASH_FIND_PTR(execs, &handle, exec);
    return exec;
}

static struct audit_node *find_node(struct exec *exec, CUgraphNode handle)
{
    for (uint32_t i = 0; exec && i < exec->nodes.count; i++) {
        uint32_t index = (exec->last_found + i) % exec->nodes.count;

        if (exec->nodes.all[index].handle == handle) {
            exec->last_found = index;
            return &exec->nodes.all[index];
        }
    }
    return NULL;
}

void audit_note_graph(CUgraph graph)
{
    struct audit_nodes nodes = {0};

    if (!is_on())
        return;
    if (!audit_nodes_read(&nodes, graph))
        audit_forget_given();
    for (uint32_t i = 0; i < nodes.count; i += 1 + nodes.all[i].descendants)
        audit_bind_and_remember(&nodes.all[i].work);
    registry_note_capture_end();
    audit_nodes_free(&nodes);
}

void audit_note_node(CUgraphNode node)
{
    if (!is_on())
        return;
    struct audit_work work = audit_work_of_node(node);

    audit_bind_and_remember(&work);
    free(work.pointers);
}

/* Empty if the graph cannot be read in full: better no audit than one of the wrong pointers. */
static struct audit_nodes read_as_given(CUgraph graph)
{
    struct audit_nodes nodes = {0};

    if (!audit_nodes_read(&nodes, graph))
        audit_nodes_free(&nodes);
    for (uint32_t i = 0; i < nodes.count; i++)
        audit_bind_as_given(&nodes.all[i].work);
    return nodes;
}

static void destroy(struct exec *exec)
{
    if (exec)
        audit_nodes_free(&exec->nodes);
    free(exec);
}

void audit_forget(CUgraphExec handle)
{
    mutex_lock(&lock);
    struct exec *exec = find_exec(handle);

    if (exec)
        HASH_DEL(execs, exec);
    mutex_unlock(&lock);
    destroy(exec);
}

void audit_instantiate(CUgraphExec handle, CUgraph graph)
{
    /* The end of a context destroys its graphs unannounced, and the handle may have come back. */
    audit_forget(handle);
    struct exec *exec = is_on() ? malloc(sizeof *exec) : NULL;

    if (!exec)
        return;
    *exec =
        (struct exec){.handle = handle, .sound_at_frees = UNCHECKED, .nodes = read_as_given(graph)};
    mutex_lock(&lock);
    exec->serial = ++exec_serial;
    HASH_ADD_PTR(execs, handle, exec);
    bool added = TABLE_ADDED(exec);
    mutex_unlock(&lock);

    if (!added)
        destroy(exec);
}

/* Updates keep the original's node handles and which nodes are disabled. */
static void replace_work(struct audit_node *nodes, uint32_t count, struct audit_nodes *update)
{
    for (uint32_t i = 0; i < count; i++) {
        free(nodes[i].work.pointers);
        nodes[i].work = (struct audit_work){0};
        if (update->count == count) {
            nodes[i].work = update->all[i].work;
            update->all[i].work = (struct audit_work){0};
        }
    }
}

/* Of the child graph in `holder`, or with no holder, of the whole graph. */
static void update_graph(CUgraphExec handle, CUgraphNode holder, CUgraph graph)
{
    struct audit_nodes update = read_as_given(graph);

    mutex_lock(&lock);
    struct exec *exec = find_exec(handle);
    struct audit_node *node = holder ? find_node(exec, holder) : NULL;

    if (node)
        replace_work(node + 1, node->descendants, &update);
    else if (exec && !holder)
        replace_work(exec->nodes.all, exec->nodes.count, &update);
    if (exec)
        exec->sound_at_frees = UNCHECKED;
    mutex_unlock(&lock);
    audit_nodes_free(&update);
}

void audit_update(CUgraphExec handle, CUgraph graph)
{
    if (is_on())
        update_graph(handle, NULL, graph);
}

static void recheck_if_stale(struct exec *exec, const struct audit_work *work)
{
    for (uint32_t i = 0; i < work->pointer_count; i++) {
        if (!audit_is_sound(&work->pointers[i]))
            exec->sound_at_frees = UNCHECKED;
    }
}

static void update_work(CUgraphExec handle, CUgraphNode node_handle, struct audit_work work)
{
    audit_bind_now(&work);
    mutex_lock(&lock);
    struct exec *exec = find_exec(handle);
    struct audit_node *node = find_node(exec, node_handle);

    free(node ? node->work.pointers : work.pointers);
    if (node) {
        node->work = work;
        recheck_if_stale(exec, &work);
    }
    mutex_unlock(&lock);
}

void audit_update_node(CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *params)
{
    if (!is_on())
        return;
    if (params->type == CU_GRAPH_NODE_TYPE_GRAPH)
        update_graph(handle, node, params->graph.graph);
    else
        update_work(handle, node, audit_work_of_params(params));
}

void audit_enable_node(CUgraphExec handle, CUgraphNode node_handle, bool enabled)
{
    mutex_lock(&lock);
    struct exec *exec = find_exec(handle);
    struct audit_node *node = find_node(exec, node_handle);

    if (node) {
        node->disabled = !enabled;
        recheck_if_stale(exec, &node->work);
    }
    mutex_unlock(&lock);
}

static struct allocation recall(const struct audit_pointer *pointer)
{
    const struct audit_target *target = &pointer->target;
    const struct allocation *known =
        allocations_recall(registry_lock(), pointer->address, target->generation);
    struct allocation allocation = {.base = target->base,
                                    .size = target->size,
                                    .generation = target->generation,
                                    .kind = target->kind};

    if (known)
        allocation = *known;
    registry_unlock();
    return allocation;
}

static void report(const struct exec *exec, const struct kernel *kernel,
                   const struct audit_pointer *pointer)
{
    struct allocation then = recall(pointer);
    struct allocation now = {0};

    registry_find_live(pointer->address, &now);
    findings_stale_pointer(&(struct stale_pointer){
        .graph = exec->handle,
        .graph_serial = exec->serial,
        .launch_serial = check_serial,
        .kernel = kernel,
        .place = pointer->place,
        .address = pointer->address,
        .then = watch_date(&then),
        .now = watch_date(&now),
        .refused = knobs.audit == AUDIT_ERROR,
    });
}

static void check_work(struct check *check, const struct audit_work *work)
{
    for (uint32_t i = 0; i < work->pointer_count; i++) {
        struct audit_pointer *pointer = &work->pointers[i];
        uint64_t cached = check->live_generations[pointer->target.generation % LIVE_CACHE_SIZE];

        if (cached == pointer->target.generation || audit_is_sound(pointer)) {
            check->live_generations[pointer->target.generation % LIVE_CACHE_SIZE] =
                pointer->target.generation;
        } else {
            check->is_sound = false;
            report(check->exec, work->kernel, pointer);
        }
    }
}

static bool check_exec(struct exec *exec, uint64_t frees)
{
    struct check check = {.exec = exec, .is_sound = true};

    check_serial++;
    for (uint32_t i = 0; i < exec->nodes.count; i++) {
        if (!exec->nodes.all[i].disabled)
            check_work(&check, &exec->nodes.all[i].work);
    }
    exec->sound_at_frees = check.is_sound ? frees : UNCHECKED;
    return check.is_sound;
}

CUresult audit_check_launch(CUgraphExec handle)
{
    uint64_t frees = registry_frees();

    mutex_lock(&lock);
    struct exec *exec = find_exec(handle);
    bool is_sound = !exec || exec->sound_at_frees == frees || check_exec(exec, frees);
    mutex_unlock(&lock);

    return is_sound || knobs.audit != AUDIT_ERROR ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void audit_finish(void)
{
    findings_write_counts();
}
