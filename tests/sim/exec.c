/* Executable graphs: a graph laid out in one order that respects its edges, with its children
 * inline. */
#include "tests/sim/branches.h"
#include "tests/sim/capture.h"
#include "tests/sim/device.h"
#include "tests/sim/heap.h"
#include "tests/sim/module.h"

/* As measured on an H100. */
enum {
    BYTES_PER_EXEC = 110 * 1024,
    BYTES_PER_NODE = 2400
};

struct step {
    uint64_t node; /* the serial of the node that updates name it by */
    struct op *op;
    size_t dependency_count;
    size_t *dependencies; /* the indices of their steps */
    size_t inner_count;   /* the steps just after it that are its child graph */
    bool disabled;
};

struct plan {
    struct step *steps;
    size_t count;
    bool is_chain; /* as which a graph with children is run too */
};

struct CUgraphExec_st {
    struct object object;
    struct plan plan;
    CUdevice device;
    size_t last_found;
    struct mark last_launch;
    struct mark last_upload;
};

enum visit {
    UNSEEN,
    OPEN,
    PLACED
};

// NOLINTBEGIN(misc-no-recursion): graphs nest
static size_t count_steps(CUgraph graph)
{
    size_t count = graph->nodes.count;
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.nodes[i]->child)
            count += count_steps(graph->nodes.nodes[i]->child);
    return count;
}

static bool place_graph(struct plan *plan, CUgraph graph);

/* They have all been placed, most of them lately. */
static size_t *find_dependencies(const struct plan *plan, CUgraphNode node)
{
    size_t *indices = must_allocate(node->dependencies.count * sizeof *indices);
    for (size_t i = 0; i < node->dependencies.count; i++) {
        indices[i] = plan->count - 1;
        while (plan->steps[indices[i]].node != node->dependencies.nodes[i]->object.serial)
            indices[i]--;
    }
    return indices;
}

/* False on a cycle. */
static bool place_node(struct plan *plan, CUgraphNode node, enum visit *visits)
{
    if (visits[node->index] != UNSEEN)
        return visits[node->index] == PLACED;
    visits[node->index] = OPEN;
    for (size_t i = 0; i < node->dependencies.count; i++)
        if (!place_node(plan, node->dependencies.nodes[i], visits))
            return false;
    visits[node->index] = PLACED;
    plan->steps[plan->count] = (struct step){
        .node = node->object.serial,
        .op = op_share(node->op),
        .dependency_count = node->dependencies.count,
        .dependencies = find_dependencies(plan, node),
        .inner_count = node->child ? count_steps(node->child) : 0,
    };
    plan->count++;
    return !node->child || place_graph(plan, node->child);
}

/* Newest first, so that a missing edge shows as a wrong order. */
static bool place_graph(struct plan *plan, CUgraph graph)
{
    enum visit *visits = must_allocate(graph->nodes.count * sizeof *visits);
    bool placed = true;
    for (size_t i = graph->nodes.count; placed && i-- > 0;)
        placed = place_node(plan, graph->nodes.nodes[i], visits);
    free(visits);
    return placed;
}
// NOLINTEND(misc-no-recursion)

static void plan_release(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        op_release(plan->steps[i].op);
        free(plan->steps[i].dependencies);
    }
    free(plan->steps);
}

static bool is_event_node(const struct op *op)
{
    return op->type == OP_RECORD_EVENT || op->type == OP_WAIT_EVENT;
}

static bool is_chain(const struct plan *plan)
{
    bool answer = true;
    for (size_t i = 0; i < plan->count; i++) {
        const struct step *step = &plan->steps[i];
        if (step->inner_count > 0)
            return true;
        answer &= !is_event_node(step->op) &&
                  (i == 0 || (step->dependency_count == 1 && step->dependencies[0] == i - 1));
    }
    return answer;
}

static CUresult plan_make(struct plan *plan, CUgraph graph)
{
    REQUIRE_GRAPH(graph, GRAPH);
    *plan = (struct plan){.steps = must_allocate(count_steps(graph) * sizeof *plan->steps)};
    if (!place_graph(plan, graph)) {
        plan_release(plan);
        return CUDA_ERROR_INVALID_VALUE;
    }
    plan->is_chain = is_chain(plan);
    return CUDA_SUCCESS;
}

static size_t device_bytes(const struct plan *plan)
{
    return BYTES_PER_EXEC + plan->count * BYTES_PER_NODE;
}

CUresult sim_cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE(!(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH), CUDA_ERROR_NOT_SUPPORTED);
    if (settings.instantiate_waits)
        queue_drain_exclusively(context);

    struct plan plan;
    TRY(plan_make(&plan, graph));
    if (device_charge(context->device, device_bytes(&plan)) != CUDA_SUCCESS) {
        plan_release(&plan);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *exec = object_create(EXEC, sizeof **exec, NULL);
    (*exec)->plan = plan;
    (*exec)->device = context->device;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph,
                                          CUDA_GRAPH_INSTANTIATE_PARAMS *request)
{
    CUresult result = sim_cuGraphInstantiateWithFlags(exec, graph, request->flags);
    request->hErrNode_out = NULL;
    request->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return result;
}

CUresult sim_cuGraphExecDestroy(CUgraphExec exec)
{
    REQUIRE_GRAPH(exec, EXEC);
    TRY(capture_check_unsafe_call());
    device_refund(exec->device, device_bytes(&exec->plan));
    plan_release(&exec->plan);
    object_destroy(&exec->object);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphUpload(CUgraphExec exec, CUstream stream)
{
    TRY(stream_use(&stream));
    REQUIRE_GRAPH(exec, EXEC);
    TRY(capture_forbid_on(stream));

    struct op *op = op_create(OP_UPLOAD_GRAPH, 0);
    queue_push_wait(stream, exec->last_launch);
    queue_push(stream, &op, 1);
    exec->last_launch = exec->last_upload = queue_mark(stream);
    return CUDA_SUCCESS;
}

/* On a GPU such a launch now and then hangs or faults. Here it always faults. */
static bool is_being_uploaded_elsewhere(CUgraphExec exec, CUstream stream)
{
    return exec->last_upload.stream != stream && !mark_passed(exec->last_upload);
}

static bool is_wrong_in_graph(const struct op *op)
{
    return op->type == OP_KERNEL && strcmp(op->kernel.code->name, settings.wrong_in_graph) == 0;
}

static struct op *share_to_run(const struct step *step)
{
    return step->disabled || is_wrong_in_graph(step->op) ? NULL : op_share(step->op);
}

static void launch_chain(const struct plan *plan, CUstream stream)
{
    struct op **ops = must_allocate(plan->count * sizeof(struct op *));
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++)
        count += (ops[count] = share_to_run(&plan->steps[i])) != NULL;
    queue_push_graph(stream, ops, count);
    free(ops);
}

static void launch_branches(const struct plan *plan, CUstream stream)
{
    struct branch_step *steps = must_allocate(plan->count * sizeof *steps);
    for (size_t i = 0; i < plan->count; i++) {
        const struct step *step = &plan->steps[i];
        steps[i] =
            (struct branch_step){share_to_run(step), step->dependencies, step->dependency_count};
    }
    branches_launch(stream, steps, plan->count);
    free(steps);
}

CUresult sim_cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    stream_pay_for_launch();
    TRY(stream_use(&stream));
    REQUIRE_GRAPH(exec, EXEC);
    TRY(capture_forbid_on(stream));
    for (size_t i = 0; !exec->plan.is_chain && i < exec->plan.count; i++)
        if (is_event_node(exec->plan.steps[i].op))
            REQUIRE_HANDLE(exec->plan.steps[i].op->event, EVENT);

    if (is_being_uploaded_elsewhere(exec, stream))
        stream->object.context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    queue_push_wait(stream, exec->last_launch);
    (exec->plan.is_chain ? launch_chain : launch_branches)(&exec->plan, stream);
    exec->last_launch = queue_mark(stream);
    return CUDA_SUCCESS;
}

/* Updates tend to come in order, so the search starts where the last one ended. */
static CUresult find_step(struct step **step, CUgraphExec exec, CUgraphNode node)
{
    REQUIRE_GRAPH(exec, EXEC);
    REQUIRE_GRAPH(node, NODE);
    for (size_t i = 0; i < exec->plan.count; i++) {
        exec->last_found = (exec->last_found + 1) % exec->plan.count;
        *step = &exec->plan.steps[exec->last_found];
        if ((*step)->node == node->object.serial)
            return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_VALUE;
}

static bool same_kind_of_operand(CUdeviceptr before, CUdeviceptr after)
{
    const struct block *old = heap_find(before);
    const struct block *new = heap_find(after);
    if (block_is_pooled(new))
        return before == after;
    return !old || (new &&block_is_on_host(old) == block_is_on_host(new));
}

static bool may_become(const struct op *old, const struct op *new)
{
    if (old->type != new->type)
        return false;
    if (new->type == OP_KERNEL)
        return old->kernel.module->object.context == new->kernel.module->object.context;
    if (new->type == OP_COPY)
        return same_kind_of_operand(old->copy.to, new->copy.to) &&
               same_kind_of_operand(old->copy.from, new->copy.from);
    if (new->type == OP_MEMSET)
        return old->memset.height == new->memset.height &&
               (new->memset.height == 1 || old->memset.width == new->memset.width);
    return true;
}

static CUresult patch(struct step *step, struct op *op)
{
    if (!may_become(step->op, op)) {
        op_release(op);
        return CUDA_ERROR_INVALID_VALUE;
    }
    op_replace(&step->op, op);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node,
                                               const CUDA_KERNEL_NODE_PARAMS *request)
{
    struct step *step;
    struct op *op;
    TRY(find_step(&step, exec, node));
    REQUIRE(step->op->type == OP_KERNEL, CUDA_ERROR_INVALID_VALUE);
    TRY(op_from_kernel_node(&op, request, step->op));
    return patch(step, op);
}

CUresult sim_cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                            const CUDA_MEMSET_NODE_PARAMS *request,
                                            CUcontext context)
{
    struct step *step;
    struct op *op;
    REQUIRE_GRAPH(context, CONTEXT);
    TRY(find_step(&step, exec, node));
    TRY(op_from_memset(&op, request));
    return patch(step, op);
}

CUresult sim_cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                            const CUDA_MEMCPY3D *request, CUcontext context)
{
    struct step *step;
    struct op *op;
    REQUIRE_GRAPH(context, CONTEXT);
    TRY(find_step(&step, exec, node));
    TRY(op_from_copy_node(&op, request));
    return patch(step, op);
}

CUresult sim_cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled)
{
    struct step *step;
    TRY(find_step(&step, exec, node));
    enum op_type type = step->op->type;
    REQUIRE(type == OP_KERNEL || type == OP_MEMSET || type == OP_COPY, CUDA_ERROR_INVALID_VALUE);
    step->disabled = !enabled;
    return CUDA_SUCCESS;
}

static CUgraphExecUpdateResult compare(const struct plan *old, const struct plan *new)
{
    REQUIRE(old->count == new->count, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    for (size_t i = 0; i < old->count; i++) {
        const struct step *before = &old->steps[i];
        const struct step *after = &new->steps[i];
        REQUIRE(before->dependency_count == after->dependency_count &&
                    before->inner_count == after->inner_count,
                CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
        REQUIRE(before->op->type == after->op->type, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
        REQUIRE(may_become(before->op, after->op), CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED);
    }
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

/* All of the steps take the graph's operations, or none does. */
static CUresult update(struct plan old, CUgraph graph, CUgraphExecUpdateResult *verdict)
{
    struct plan new;
    *verdict = CU_GRAPH_EXEC_UPDATE_ERROR;
    TRY(plan_make(&new, graph));
    *verdict = compare(&old, &new);
    for (size_t i = 0; *verdict == CU_GRAPH_EXEC_UPDATE_SUCCESS && i < old.count; i++)
        op_replace(&old.steps[i].op, op_share(new.steps[i].op));
    plan_release(&new);
    return *verdict ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS;
}

CUresult sim_cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child)
{
    struct step *step;
    CUgraphExecUpdateResult verdict;
    TRY(find_step(&step, exec, node));
    REQUIRE(node->child && !update((struct plan){.steps = step + 1, .count = step->inner_count},
                                   child, &verdict),
            CUDA_ERROR_INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph,
                                  CUgraphExecUpdateResultInfo *outcome)
{
    REQUIRE_GRAPH(exec, EXEC);
    *outcome = (CUgraphExecUpdateResultInfo){0};
    return update(exec->plan, graph, &outcome->result);
}
