/* Programs for which `auto` and the cache have a choice to make. */
#include "tests/programs/scenarios.h"

enum {
    LONG_STEP = 200,
    LAYERS = 6
};

/* One of several kernels whose arguments differ widely in size, at random. */
static void launch_any(struct job job, CUdeviceptr input)
{
    static uint64_t state = 1;
    static struct huge huge;
    state = state * 6364136223846793005U + 1442695040888963407U;
    uint32_t draw = state >> 32;
    huge.words[draw % 4] = draw;
    switch (draw % 61 ? draw % 6 : 6) {
    case 0:
    case 1:
        CHECK(job_try(job, draw % 2 ? job.stir : job.twist, STIR_ARGS(job, draw)));
        break;
    case 2:
        job_absorb(job, input);
        break;
    case 3:
        LAUNCH(job, job_kernel(job, "stir_by_variables"), &job.data, U32(WORDS));
        break;
    case 4:
        CHECK(cuLaunchKernel(job_kernel(job, "tick"), 1, 1, 1, 1, 1, 1, 0, job.stream, NULL, NULL));
        break;
    case 5:
        LAUNCH(job, job_kernel(job, "stir_disguised"), ADDRESS(~job.data), U32(WORDS), &draw);
        break;
    default:
        LAUNCH(job, job_kernel(job, "absorb_huge"), &job.data, U32(4), &huge);
    }
}

void choices_never_repeats(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_buffer(1);
    FOR_STEPS (job, step)
        for (int i = 0; i < LONG_STEP; i++)
            launch_any(job, input);
    job_print(job);
}

/* Without even generic graphs, batching is given up. */
void choices_no_graph_fits(void)
{
    choices_never_repeats();
}

/* With a call that is never held, and that no result depends on. */
static void cut_batch(struct job job)
{
    static CUdeviceptr word;
    if (!word)
        word = new_buffer(0);
    CHECK(cuStreamWriteValue32(job.stream, word, 0, CU_STREAM_WRITE_VALUE_DEFAULT));
}

static void cut_after_each_launch(struct job job, uint32_t launches)
{
    for (uint32_t i = 0; i < launches; i++) {
        CHECK(job_try(job, job.stir, STIR_ARGS(job, i)));
        cut_batch(job);
    }
}

/* It ends in the middle of the first trial, so every state has a share whichever is fastest. */
void choices_tiny_batches(void)
{
    struct job job = job_create();
    for (uint32_t step = 0; step < 100; job_sync(job), step++)
        cut_after_each_launch(job, LONG_STEP);
    job_print(job);
}

/* Uploads are held, but are no nodes, so they keep the batches just as tiny. */
void choices_uploads_between_launches(void)
{
    struct job job = job_create();
    for (uint32_t step = 0; step < 100; job_sync(job), step++) {
        for (uint32_t i = 0; i < LONG_STEP / 2; i++) {
            CHECK(cuMemcpyHtoDAsync(job.data, &i, sizeof i, job.stream));
            CHECK(job_try(job, job.stir, STIR_ARGS(job, step)));
        }
    }
    job_print(job);
}

/* Each step comes a few times and never again, so only generic graphs can pay. */
void choices_brief_repeats(void)
{
    enum {
        REPEATS = 6,
        FRAGMENT = 7
    };
    struct job job = job_create();
    CUfunction kernels[] = {job.stir, job.twist, job_kernel(job, "stir_dependent")};
    for (uint32_t step = 0; step < 3 * STEPS; job_sync(job), step++) {
        uint64_t state = step / REPEATS;
        for (uint32_t i = 1; i <= 20 * FRAGMENT; i++) {
            state = state * 6364136223846793005U + 1442695040888963407U;
            CHECK(job_try(job, kernels[(state >> 32) % 3], STIR_ARGS(job, i)));
            if (i % FRAGMENT == 0)
                cut_batch(job);
        }
    }
    job_print(job);
}

/* The phases evict one another's graphs, for ever. Each is long enough to pay for a new one. */
void choices_phases(void)
{
    enum {
        PHASES = 6,
        PHASE_STEPS = 40,
        CYCLES = 8
    };
    struct job job = job_create();
    for (uint32_t step = 0; step < CYCLES * PHASES * PHASE_STEPS; job_sync(job), step++)
        for (uint32_t i = 0; i < 4 + step / PHASE_STEPS % PHASES; i++)
            CHECK(job_try(job, job.stir, STIR_ARGS(job, i)));
    job_print(job);
}

void choices_lone_launches(void)
{
    struct job job = job_create();
    FOR_STEPS (job, step)
        CHECK(job_try(job, job.stir, STIR_ARGS(job, step)));
    job_print(job);
}

/* No batch is long enough for a graph. Then the program changes its ways. */
void choices_nothing_to_batch_at_first(void)
{
    struct job job = job_create();
    cut_after_each_launch(job, 6000);
    FOR_STEPS (job, step)
        for (int i = 0; i < LONG_STEP / CHAIN; i++)
            job_chain(job, step);
    job_print(job);
}

/* The same kernels on each layer's own buffer. */
void choices_identical_layers(void)
{
    struct job job = job_create();
    CUdeviceptr layers[LAYERS];
    for (uint32_t i = 0; i < LAYERS; i++)
        layers[i] = new_buffer(i);
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < LAYERS; i++) {
            job_chain(job_with(job, layers[i]), i);
            cut_batch(job);
        }
    }
    for (uint32_t i = 0; i < LAYERS; i++)
        job_absorb(job, layers[i]);
    job_print(job);
}

/* The host prepares each item while the GPU works on the last. */
void choices_launches_far_apart(void)
{
    struct job job = job_create();
    for (int i = 0; i < 3; i++)
        job_repeat(job);
    for (uint32_t i = 0; i < 2 * LONG_STEP; i++) {
        usleep(300);
        CHECK(job_try(job, job.stir, STIR_ARGS(job, i)));
    }
    job_print(job);
}

/* A patch of such a node takes longer than its launch. Only 4 KiB of the kernel's arguments are
 * passed: under a sanitizer, launches with all 32 come so far apart that they are just forwarded.
 */
void choices_large_changing_arguments(void)
{
    struct job job = job_create();
    struct {
        CUdeviceptr data;
        uint32_t used, words[1021];
    } buffer = {job.data, 4, {0}};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &buffer, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){sizeof buffer}, CU_LAUNCH_PARAM_END};
    CUfunction absorb_huge = job_kernel(job, "absorb_huge");
    for (uint32_t step = 0; step < STEPS / 2; job_sync(job), step++) {
        for (uint32_t i = 0; i < LONG_STEP; i++) {
            buffer.words[0]++;
            CHECK(
                cuLaunchKernel(absorb_huge, BLOCKS, 1, 1, BLOCK, 1, 1, 0, job.stream, NULL, extra));
        }
    }
    job_print(job);
}

/* One kernel's attribute changes at every launch for a while, and then stays. */
void choices_attribute_toggled(void)
{
    struct job job = job_create();
    FOR_STEPS (job, step) {
        for (int i = 0; i < CHAIN; i++) {
            if (step < STEPS / 4)
                CHECK(cuFuncSetAttribute(job.stir,
                                         CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                         i % 2 ? 50 : CU_SHAREDMEM_CARVEOUT_DEFAULT));
            CHECK(job_try(job, job.stir, STIR_ARGS(job, i)));
        }
    }
    job_print(job);
}

/* That kernel is never held, so its changes must not cut the others' batches. */
void choices_attribute_of_another_kernel_toggled(void)
{
    struct job job = job_create();
    FOR_STEPS (job, step) {
        for (int i = 0; i < CHAIN; i++) {
            CHECK(cuFuncSetAttribute(job.absorb, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                     i % 2 * 50));
            CHECK(job_try(job, job.stir, STIR_ARGS(job, i)));
        }
    }
    job_print(job);
}
