/* Makes up a program with a known step and at most one planted change, and runs it. */
#include "tests/unit/tracker/generator.h"

enum {
    MAX_CALLS = 4096,
    MAX_BLOCK = 5,
    SET_UP_KERNEL = 40,
    EARLIEST_CHANGE = 6,
    EARLIEST_WITH_PATHS = 9, /* ping-pong buffers prolong the warm-up of each */
    LAUNCH_BUDGET = 50000,
    WEIGHT_WORD = 2,
};

struct call {
    int kernel;
    uint64_t *weight; /* or NULL */
    bool swaps;       /* it has ping-pong buffers */
    bool walks;       /* it has a new input at each step */
    bool is_optional;
    bool then_waits;
};

static struct {
    struct truth truth;
    struct call calls[MAX_CALLS];
    uint32_t call_count;
    uint64_t weights[MAX_CALLS];
    uint32_t weight_count;
    int kernel_count;
    uint64_t buffers[2];
    uint64_t inputs;
    const struct call *changing;
} plan;

static uint32_t between(uint32_t least, uint32_t most)
{
    return least + random_below(most - least + 1);
}

static uint64_t *new_weight(void)
{
    plan.weights[plan.weight_count] = allocate(BUFFER_SIZE);
    return &plan.weights[plan.weight_count++];
}

/* Each of these adds calls to the step, and returns the first. */
static uint32_t add_block(uint32_t length)
{
    for (uint32_t i = 0; i < length; i++) {
        int kernel = plan.kernel_count++;

        plan.calls[plan.call_count++] = (struct call){
            .kernel = kernel + (kernel < 16 && random_below(3) == 0 ? FIRST_STRUCT_KERNEL : 0),
            .weight = i == 0 || random_below(2) ? new_weight() : NULL,
            .swaps = random_below(8) == 0,
        };
    }
    return plan.call_count - length;
}

static uint32_t repeat_from(uint32_t first, uint32_t times, bool shares_weights)
{
    for (uint32_t i = first, end = first + (times - 1) * (plan.call_count - first); i < end; i++) {
        struct call *call = &plan.calls[plan.call_count++];

        *call = plan.calls[i];
        if (call->weight && !shares_weights)
            call->weight = new_weight();
    }
    return first;
}

/* Layers that each wait, and have few weights, cannot be told from steps that take turns among
 * inputs. Nor can layers with nothing around them, unless they are mostly weights. */
static uint32_t add_layers(uint32_t most)
{
    bool is_bare = plan.truth.shape == SHAPE_ONLY_LAYERS && plan.truth.waits == WAITS_NEVER;
    uint32_t first = add_block(between(1, MAX_BLOCK));

    for (uint32_t i = first; i < plan.call_count; i++) {
        plan.calls[i].swaps &= !is_bare;
        if (!plan.calls[i].weight && (is_bare || (plan.truth.waits == WAITS_EACH_LAYER && i % 2)))
            plan.calls[i].weight = new_weight();
    }
    plan.calls[plan.call_count - 1].then_waits = plan.truth.waits == WAITS_EACH_LAYER;
    return repeat_from(first, between(3, most), false);
}

static void repeat_exactly(uint32_t first, uint32_t times)
{
    plan.truth.inner_length = plan.call_count - first;
    repeat_from(first, times, true);
}

static void add_branch(void)
{
    uint32_t first = add_block(between(1, 2));

    if (random_below(3) == 0)
        plan.calls[first].kernel = plan.calls[first - 1].kernel;
    for (uint32_t i = first; i < plan.call_count; i++) {
        plan.calls[i].is_optional = true;
        plan.calls[i].swaps = false; /* a rare launch may see only one side all through warm-up */
    }
}

static void add_middle(enum shape shape)
{
    uint32_t first = plan.call_count;

    if (shape == SHAPE_NESTED) {
        add_block(1);
        add_layers(6);
        repeat_from(first, between(3, 12), false);
    } else if (shape == SHAPE_ITERATIONS) {
        repeat_exactly(add_block(between(1, 12)), between(2, 120));
    } else if (shape == SHAPE_ACCUMULATION) {
        add_layers(8);
        add_block(1);
        repeat_exactly(first, between(2, 8));
    } else if (shape == SHAPE_LAYERS || (shape != SHAPE_FLAT && random_below(2))) {
        add_layers(shape == SHAPE_LAYERS ? 40 : 8);
    }
}

static void plan_step(enum shape shape)
{
    enum waits waits = plan.truth.waits;

    if (shape == SHAPE_ONLY_LAYERS) {
        add_layers(100);
    } else {
        plan.calls[add_block(between(1, 3))].walks = random_below(4) == 0;
        add_middle(shape);
        plan.calls[plan.call_count - 1].then_waits |= waits == WAITS_TWICE;
        if (shape == SHAPE_PERIODIC_BRANCH || shape == SHAPE_RANDOM_BRANCH)
            add_branch();
        add_block(between(1, 3));
    }
    plan.calls[plan.call_count - 1].then_waits = waits != WAITS_NEVER;
}

static void plan_change(struct truth *truth)
{
    static const enum cause causes[] = {CAUSE_MISALIGNED, CAUSE_MOVED, CAUSE_REALLOCATED};
    uint32_t earliest = truth->shape == SHAPE_RANDOM_BRANCH ? EARLIEST_WITH_PATHS : EARLIEST_CHANGE;
    const uint32_t times[] = {earliest, between(earliest, truth->steps - 1), truth->steps - 1};

    plan.changing = &plan.calls[random_below(plan.call_count)];
    while (!plan.changing->weight || plan.changing->is_optional)
        plan.changing--;
    truth->has_change = random_below(4) > 0;
    truth->cause = causes[random_below(3)];
    truth->change_step = times[random_below(3)];
    truth->kernel = &program.kernels[plan.changing->kernel];
    truth->old_address = *plan.changing->weight;
    truth->place = plan.changing->kernel < FIRST_STRUCT_KERNEL
                       ? (struct word_place){.arg = WEIGHT_WORD}
                       : (struct word_place){.offset = 8 * WEIGHT_WORD};
}

static void make_change(const struct truth *truth, uint32_t step)
{
    uint64_t *weight = plan.changing->weight;

    if (!truth->has_change || step < truth->change_step)
        return;
    if (truth->cause == CAUSE_MISALIGNED)
        *weight = truth->old_address + 4 + 16UL * (step % 64);
    else if (step == truth->change_step && truth->cause == CAUSE_MOVED)
        *weight = allocate(BUFFER_SIZE);
    else if (step == truth->change_step)
        allocate_at(*weight, BUFFER_SIZE);
}

static void run_call(const struct call *call, uint32_t step, uint64_t input)
{
    uint32_t side = call->swaps ? step % 2 : 0;

    launch(call->kernel, plan.buffers[side], call->walks ? input : plan.buffers[!side],
           call->weight ? *call->weight : 0, step);
    plan.truth.changed_launches +=
        call->weight == plan.changing->weight && step >= plan.truth.change_step;
    if (call->then_waits)
        wait_for_gpu();
}

static void set_up(void)
{
    uint32_t kind = random_below(3);

    for (uint32_t i = 0; kind > 0 && i < plan.weight_count; i++)
        launch(SET_UP_KERNEL + (int)(i % kind), plan.weights[i]);
    if (random_below(2))
        wait_for_gpu();
}

/* Evaluation leaves out the step's last call, and may have a first one of its own. */
static void evaluate(uint32_t passes, bool has_own_opening)
{
    for (uint32_t pass = 0; pass < passes; pass++) {
        if (has_own_opening)
            launch(SET_UP_KERNEL + 2, plan.inputs);
        for (uint32_t i = has_own_opening; i < plan.call_count - 1; i++)
            launch(plan.calls[i].kernel, plan.inputs, plan.inputs + 256UL * (i + 1));
        if (plan.truth.waits != WAITS_NEVER)
            wait_for_gpu();
    }
}

static void run_steps(const struct truth *truth)
{
    uint32_t cycle = truth->shape == SHAPE_PHASES
                         ? between(8, 40)
                         : between(truth->shape == SHAPE_RANDOM_BRANCH ? 3 : 2, 12);
    uint32_t passes = between(2, 12);
    bool has_own_opening = random_below(2);

    for (uint32_t step = 0; step < truth->steps; step++) {
        bool is_due =
            (truth->shape == SHAPE_RANDOM_BRANCH ? random_below(cycle) : step % cycle) == cycle - 1;

        make_change(truth, step);
        for (const struct call *call = plan.calls; call < plan.calls + plan.call_count; call++) {
            if (is_due || !call->is_optional)
                run_call(call, step, plan.inputs + 256UL * step);
        }
        if (is_due && truth->shape == SHAPE_PHASES)
            evaluate(passes, has_own_opening);
    }
}

struct truth run_generated(enum shape shape, uint64_t seed)
{
    struct truth *truth = &plan.truth;

    memset(&plan, 0, sizeof plan);
    program.seed = seed * SHAPE_COUNT + shape;
    plan.buffers[0] = allocate(BUFFER_SIZE);
    plan.buffers[1] = allocate(BUFFER_SIZE);
    plan.inputs = allocate(1 << 24);
    truth->shape = shape;
    truth->waits = (enum waits)random_below(shape == SHAPE_ONLY_LAYERS ? WAITS_TWICE : WAITS_COUNT);
    plan_step(shape);
    for (uint32_t i = 0; i < plan.call_count; i++)
        truth->step_length += !plan.calls[i].is_optional;
    truth->other_length = plan.call_count - (shape == SHAPE_PHASES);
    truth->steps = between(10, random_below(2) ? 40 : 500);
    if (truth->steps > LAUNCH_BUDGET / plan.call_count)
        truth->steps = LAUNCH_BUDGET / plan.call_count;
    plan_change(truth);
    set_up();
    run_steps(truth);
    finish();
    return *truth;
}
