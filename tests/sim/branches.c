#include "tests/sim/branches.h"

#include "tests/sim/event.h"
#include "util/hash.h"

enum {
    /* A missing edge only shows if the branches sometimes fall behind each other. */
    ONE_DELAY_IN = 8
};

struct placement {
    size_t branch;
    struct mark end;
};

/* A step continues a branch that one of its dependencies ends. The last branch takes all that get
 * no other. */
static size_t choose_branch(const struct branch_step *step, const struct placement *placed,
                            const size_t *last_steps, size_t *branch_count)
{
    for (size_t i = 0; i < step->dependency_count; i++) {
        size_t branch = placed[step->dependencies[i]].branch;
        if (last_steps[branch] == step->dependencies[i])
            return branch;
    }
    *branch_count += *branch_count < MOST_BRANCHES;
    return *branch_count - 1;
}

static void push(CUstream branch, struct op *op)
{
    if (hash_mix(0, next_serial()) % ONE_DELAY_IN == 0)
        queue_push_node(branch, op_create(OP_DELAY, 0));
    if (op->type == OP_WAIT_EVENT)
        event_wait_in_graph(op->event, branch);
    else if (op->type == OP_RECORD_EVENT)
        event_record_in_graph(op->event, branch);
    else
        queue_push_node(branch, op_share(op));
    op_release(op);
}

void branches_launch(CUstream stream, const struct branch_step *steps, size_t count)
{
    struct placement *placed = must_allocate(count * sizeof *placed);
    size_t last_steps[MOST_BRANCHES];
    size_t branch_count = 0;

    queue_push_graph(stream, NULL, 0);
    struct mark start = queue_mark(stream);
    for (size_t i = 0; i < count; i++) {
        placed[i].branch = choose_branch(&steps[i], placed, last_steps, &branch_count);
        last_steps[placed[i].branch] = i;

        CUstream branch = stream_branch(stream, placed[i].branch);
        if (steps[i].dependency_count == 0)
            queue_push_wait(branch, start);
        for (size_t k = 0; k < steps[i].dependency_count; k++)
            queue_push_wait(branch, placed[steps[i].dependencies[k]].end);
        if (steps[i].op)
            push(branch, steps[i].op);
        placed[i].end = queue_mark(branch);
    }
    for (size_t branch = 0; branch < branch_count; branch++)
        queue_push_wait(stream, placed[last_steps[branch]].end);
    free(placed);
}
