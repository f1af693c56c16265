/* Pointers that keep still for a while, and then do not. */
#include <signal.h>

#include "tests/programs/findings/findings.h"
#include "tests/programs/kernels/inputs.h"

enum {
    LAYERS = 12,
    CHANGING_LAYER = 7,
    SLACK = 1024,
    MANY_STEPS = 5000,
};

struct model {
    struct job job;
    CUdeviceptr weights[LAYERS];
};

static struct model new_model(void)
{
    struct model model = {.job = job_create()};
    for (uint32_t layer = 0; layer < LAYERS; layer++)
        model.weights[layer] = new_buffer(layer);
    return model;
}

static void launch_step(struct model *model, uint32_t step)
{
    CHECK(job_try(model->job, model->job.twist, STIR_ARGS(model->job, step)));
    for (uint32_t layer = 0; layer < LAYERS; layer++)
        job_absorb(model->job, model->weights[layer]);
    CHECK(job_try(model->job, model->job.stir, STIR_ARGS(model->job, step)));
}

static void train(struct model *model, uint32_t steps)
{
    for (uint32_t step = 0; step < steps; step++) {
        launch_step(model, step);
        job_sync(model->job);
    }
}

/* It has ping-pong buffers, a branch, short-lived allocations, and pointers left in padding. */
void mismatch_steady(void)
{
    struct model model = new_model();
    CUfunction absorb_padded = job_kernel(model.job, "absorb_padded");
    for (uint32_t step = 0; step < SHORT_RUN; step++) {
        CUdeviceptr scratch = new_buffer(step);
        CUdeviceptr litter[5] = {[0] = scratch, [2] = model.weights[step % 3], [4] = scratch};
        struct padded padded;
        memcpy(&padded, litter, sizeof padded);
        padded.tag = padded.salt = (uint8_t)step;
        padded.data = (uint32_t *)model.weights[step % 2];
        padded.input = (uint32_t *)model.weights[1 - step % 2];
        padded.count = WORDS;
        LAUNCH(model.job, absorb_padded, &padded);
        if (step % 9 == 8)
            job_absorb(model.job, scratch);
        train(&model, 1);
        CHECK(cuMemFree(scratch));
    }
    job_print(model.job);
}

void mismatch_moved(void)
{
    struct model model = new_model();
    train(&model, CHANGE_AT);
    model.weights[CHANGING_LAYER] = new_buffer(100);
    train(&model, SHORT_RUN - CHANGE_AT);
    job_print(model.job);
}

void mismatch_freed(void)
{
    struct model model = new_model();
    train(&model, CHANGE_AT);
    CUdeviceptr old = model.weights[CHANGING_LAYER];
    model.weights[CHANGING_LAYER] = new_buffer(100);
    CHECK(cuMemFree(old));
    train(&model, SHORT_RUN - CHANGE_AT);
    job_print(model.job);
}

void mismatch_reallocated(void)
{
    struct model model = new_model();
    train(&model, CHANGE_AT);
    CHECK(cuMemFree(model.weights[CHANGING_LAYER]));
    EXPECT(new_buffer(100) == model.weights[CHANGING_LAYER]);
    train(&model, SHORT_RUN - CHANGE_AT);
    job_print(model.job);
}

void mismatch_killed(void)
{
    struct model model = new_model();
    train(&model, CHANGE_AT);
    model.weights[CHANGING_LAYER] = new_buffer(100);
    train(&model, 1);
    job_print(model.job);
    raise(SIGKILL);
}

/* By then, a wait that succeeds no longer brings the tracker up to date. */
void mismatch_killed_by_late_fault(void)
{
    struct model model = new_model();
    train(&model, MANY_STEPS);
    CHECK(cuMemFree(model.weights[CHANGING_LAYER]));
    launch_step(&model, 0);
    EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
    raise(SIGKILL);
}

/* Inputs 31 and 33 turn misaligned, and move again at each later step. */
static void run_backward(void (*launch)(struct job job, const CUdeviceptr *inputs))
{
    struct job job = job_create();
    CUdeviceptr inputs[INPUT_COUNT];
    for (uint32_t i = 0; i < INPUT_COUNT; i++)
        inputs[i] = new_buffer_at(BYTES + SLACK, 0, i);
    for (uint32_t step = 0; step < SHORT_RUN; step++) {
        if (step >= CHANGE_AT) {
            inputs[31] += step == CHANGE_AT ? 4 : 16;
            inputs[33] += step == CHANGE_AT ? 8 : 16;
        }
        launch(job, inputs);
        job_sync(job);
    }
    job_print(job);
}

static void launch_for_each(struct job job, const CUdeviceptr *inputs)
{
    for (uint32_t i = 0; i < INPUT_COUNT; i++)
        job_absorb(job, inputs[i]);
}

static void launch_for_all(struct job job, const CUdeviceptr *inputs)
{
    LAUNCH(job, job_kernel(job, "absorb_many"), &job.data, (void *)inputs, U32(WORDS));
    job_chain(job, 1);
}

void mismatch_many_launches(void)
{
    run_backward(launch_for_each);
}

void mismatch_many_in_struct(void)
{
    run_backward(launch_for_all);
}

/* Every input is replaced at once, as when a checkpoint is loaded. */
void mismatch_everything(void)
{
    struct job job = job_create();
    CUdeviceptr inputs[INPUT_COUNT];
    for (uint32_t step = 0; step < SHORT_RUN; step++) {
        for (uint32_t i = 0; step % CHANGE_AT == 0 && i < INPUT_COUNT; i++)
            inputs[i] = new_buffer(step + i);
        launch_for_each(job, inputs);
        job_sync(job);
    }
    job_print(job);
}

enum change {
    MOVE,
    REALLOCATE,
    FREE,
    MISALIGN,
    CHANGE_COUNT
};

/* Gives the input new memory from deep in the stack, so that its backtraces are long. */
static void replace(CUdeviceptr *input, enum change how, int depth) // NOLINT(misc-no-recursion)
{
    CUdeviceptr old = *input;
    if (depth > 0) {
        replace(input, how, depth - 1);
        EXPECT(*input != 0);
        return;
    }
    if (how == REALLOCATE)
        CHECK(cuMemFree(old));
    *input = new_buffer_at(BYTES + SLACK, 0, 0);
    if (how == FREE)
        CHECK(cuMemFree(old));
    *input += how == MISALIGN ? 4 : 0;
}

/* More findings, of every cause, than the smallest dump has room for. */
void mismatch_flood(void)
{
    enum {
        GROUPS = 8,
        GROUP = 64,
        DEPTH = 20
    };
    struct job job = job_create();
    CUdeviceptr inputs[GROUPS * GROUP] = {0};
    for (uint32_t i = 0; i < GROUPS * GROUP; i++)
        replace(&inputs[i], MOVE, DEPTH);
    for (uint32_t step = 0; step < SHORT_RUN; step++) {
        for (uint32_t i = 0; i < GROUPS * GROUP; i++)
            if (step == CHANGE_AT + i / GROUP)
                replace(&inputs[i], i % CHANGE_COUNT, DEPTH);
        for (uint32_t i = 0; i < GROUPS * GROUP; i++)
            job_absorb(job, inputs[i]);
        job_sync(job);
    }
    job_print(job);
}
