/* CGSHIM_AUDIT: follows the program's graphs from their capture to their launches. */
#include "shim/diagnose/audit.h"

#include <stdlib.h>

#include "shim/diagnose/audit_binding.h"
#include "shim/diagnose/audit_check.h"
#include "shim/diagnose/coverage.h"
#include "shim/diagnose/findings.h"
#include "shim/locks.h"
#include "shim/report/knobs.h"
#include "shim/state/backtrace.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/state/registry.h"
#include "util/inlining.h"
#include "util/stack.h"
#include "util/table.h"

struct exec {
    struct audit_exec audit;
    const struct backtrace *instantiated;
    uint32_t last_found; /* programs tend to update nodes in order */
    UT_hash_handle hh;
};

static struct mutex lock = MUTEX(LOCK_AUDIT);
static struct exec *execs;
static uint64_t exec_serial;

/* Other threads may launch into a capture, as in a backward pass, but their stacks are not cleared.
 * A number outlives a capture that fails or ends elsewhere, and then matches no later one. */
static _Atomic uint64_t latest_capture;
static _Thread_local uint64_t own_capture;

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
    for (uint32_t i = 0; exec && i < exec->audit.nodes.count; i++) {
        uint32_t index = (exec->last_found + i) % exec->audit.nodes.count;

        if (exec->audit.nodes.all[index].handle == handle) {
            exec->last_found = index;
            return &exec->audit.nodes.all[index];
        }
    }
    return NULL;
}

/* The stack often has the address of a tensor from the warm-up, whose free would be blamed.
 * Catching up handles the address of every live block, so it must come before the clearing. */
void audit_note_capture(void)
{
    if (!is_on())
        return;
    registry_lock();
    registry_unlock();
    stack_clear_below(STACK_OF_A_LAUNCH);
    own_capture = ++latest_capture;
}

static bool is_captured(CUstream stream)
{
    CUstreamCaptureStatus status;

    return bypass_is_capturing() && is_on() &&
           driver.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

static void note_given(struct audit_work work, bool may_have_leftovers)
{
    if (work.pointer_count > 0)
        audit_bind_and_remember(&work, backtrace_here(), may_have_leftovers);
    free(work.pointers);
}

/* With no blocks and no lines to record, the end of the capture tells as much, for less. */
SLOW_PATH static bool launches_tell_more(void)
{
    return is_on() && (knobs.dump || python_support() == PYTHON_READABLE || registry_has_blocks());
}

bool audit_wants_launches(void)
{
    return bypass_is_capturing() && launches_tell_more();
}

void audit_note_launch(CUstream stream, const struct kernel *kernel, const void *args,
                       uint32_t size)
{
    if (!audit_wants_launches() || !is_captured(stream))
        return;
    note_given(audit_work_of_args(kernel, args, size), own_capture != latest_capture);
    stack_clear_below(STACK_OF_A_LAUNCH);
}

void audit_note_transfer(CUstream stream, uint64_t to, uint64_t from, uint64_t bytes)
{
    if (is_captured(stream))
        note_given(from ? audit_work_of_copy(to, from, bytes) : audit_work_of_memset(to), false);
}

/* torch.compile frees its graphs' inputs and outputs on purpose, and goes on using their memory. It
 * also checks for itself, before each replay, that nothing else has moved. */
static bool program_manages_blocks(void)
{
    return python_is_running("torch/_inductor/cudagraph_trees.py");
}

void audit_note_graph(CUgraph graph)
{
    struct audit_nodes nodes = {0};

    if (!is_on())
        return;
    const struct backtrace *here = backtrace_here();
    bool checks_blocks = !program_manages_blocks();

    if (!audit_nodes_read(&nodes, graph))
        audit_forget_given();
    for (uint32_t i = 0; i < nodes.count; i += 1 + nodes.all[i].descendants)
        audit_bind_captured(&nodes.all[i].work, here, checks_blocks);
    registry_note_capture_end();
    audit_nodes_free(&nodes);
}

void audit_note_node(CUgraphNode node)
{
    if (is_on())
        note_given(audit_work_of_node(node), false);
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

static void describe(const struct exec *exec)
{
    coverage_write_graph(&(struct program_graph){exec->audit.handle, exec->audit.serial - 1,
                                                 exec->audit.launches, &exec->audit.nodes,
                                                 exec->instantiated});
}

static void destroy(struct exec *exec)
{
    if (exec)
        audit_check_free(&exec->audit);
    free(exec);
}

void audit_forget(CUgraphExec handle)
{
    mutex_lock(&lock);
    struct exec *exec = find_exec(handle);

    if (exec)
        HASH_DEL(execs, exec);
    mutex_unlock(&lock);
    if (exec)
        describe(exec);
    destroy(exec);
}

void audit_instantiate(CUgraphExec handle, CUgraph graph)
{
    /* The end of a context destroys its graphs unannounced, and the handle may have come back. */
    audit_forget(handle);
    struct exec *exec = is_on() ? malloc(sizeof *exec) : NULL;

    if (!exec)
        return;
    *exec = (struct exec){.audit = {.handle = handle, .nodes = read_as_given(graph)},
                          .instantiated = knobs.dump ? backtrace_here() : NULL};
    mutex_lock(&lock);
    exec->audit.serial = ++exec_serial;
    HASH_ADD_PTR(execs, audit.handle, exec);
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
        replace_work(exec->audit.nodes.all, exec->audit.nodes.count, &update);
    if (exec)
        audit_check_note_change(&exec->audit, NULL);
    mutex_unlock(&lock);
    audit_nodes_free(&update);
}

void audit_update(CUgraphExec handle, CUgraph graph)
{
    if (is_on())
        update_graph(handle, NULL, graph);
}

static const struct audit_work *work_to_check(const struct audit_node *node)
{
    static const struct audit_work none;

    return node->disabled ? &none : &node->work;
}

static void update_work(CUgraphExec handle, CUgraphNode node_handle, struct audit_work work)
{
    audit_bind_now(&work, knobs.dump ? backtrace_here() : NULL);
    mutex_lock(&lock);
    struct exec *exec = find_exec(handle);
    struct audit_node *node = find_node(exec, node_handle);

    free(node ? node->work.pointers : work.pointers);
    if (node) {
        node->work = work;
        audit_check_note_change(&exec->audit, work_to_check(node));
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
        audit_check_note_change(&exec->audit, work_to_check(node));
    }
    mutex_unlock(&lock);
}

/* Returns whether the graph has suspects. */
static bool begin_launch(CUgraphExec handle)
{
    mutex_lock(&lock);
    struct exec *exec = find_exec(handle);
    bool has_suspects = exec && audit_check_begin(&exec->audit);

    /* Now as well as at its end, in case the program is killed. */
    if (exec && exec->audit.launches == 1)
        describe(exec);
    mutex_unlock(&lock);
    return has_suspects;
}

CUresult audit_check_launch(CUgraphExec handle)
{
    if (!begin_launch(handle))
        return CUDA_SUCCESS;
    const struct backtrace *here = backtrace_here();

    mutex_lock(&lock);
    struct exec *exec = find_exec(handle);
    bool may_launch = !exec || audit_check_suspects(&exec->audit, here);
    mutex_unlock(&lock);

    return may_launch ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void audit_finish(void)
{
    mutex_lock(&lock);
    for (const struct exec *exec = execs; exec; exec = exec->hh.next)
        describe(exec);
    mutex_unlock(&lock);
    coverage_write();
    findings_write_counts();
}
