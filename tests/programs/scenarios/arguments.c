/* Kernel arguments of every form, changing in every way. */
#include "tests/programs/scenarios.h"

void arguments_steady(void)
{
    struct job job = job_create();
    FOR_STEPS (job, step) {
        job_chain(job, 1);
    }
    job_print(job);
}

void arguments_long_steps(void)
{
    struct job job = job_create();
    FOR_STEPS (job, step) {
        for (uint32_t layer = 0; layer < 12; layer++)
            job_chain(job, layer);
    }
    job_print(job);
}

void arguments_changing_scalar(void)
{
    struct job job = job_create();
    job_repeat(job);
    job_print(job);
}

void arguments_late_scalar(void)
{
    struct job job = job_create();
    for (uint32_t step = 0; step < 500; step++) {
        job_chain(job, step == 450);
        job_sync(job);
    }
    job_print(job);
}

/* One parameter changes at a time, and the last only in its top bits. */
void arguments_scalar_sizes(void)
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, "stir_by_scalars");
    FOR_STEPS (job, step) {
        uint8_t tiny = step / 4;
        uint16_t small = (step + 1) / 4 << 8;
        double real = (step + 2) >> 2;
        uint64_t large = (uint64_t)(step + 3) / 4 << 56;
        for (int i = 0; i < CHAIN; i++)
            LAUNCH(job, function, &tiny, &job.data, &small, &real, U32(WORDS), &large);
    }
    job_print(job);
}

/* More than a launch configuration keeps a copy of. */
void arguments_many_parameters(void)
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, "stir_by_many");
    uint8_t bytes[] = {1, 2, 3, 4};
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < CHAIN; i++)
            LAUNCH(job, function, &job.data, U32(WORDS), &bytes[0], U32(5), &bytes[1], U32(6),
                   &bytes[2], U32(7), &bytes[3], U32(8), U32(9), U32(i), U32(step));
    }
    job_print(job);
}

void arguments_swapped_pointers(void)
{
    struct job job = job_create();
    CUdeviceptr buffers[] = {job.data, new_buffer(1)};
    FOR_STEPS (job, step) {
        for (uint32_t i = step; i < step + CHAIN; i++)
            job_absorb(job_with(job, buffers[i % 2]), buffers[1 - i % 2]);
    }
    job_print(job);
}

void arguments_aliased_pointers(void)
{
    struct job job = job_create();
    CUdeviceptr other = new_buffer(1);
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < CHAIN; i++)
            job_absorb(job, step > STEPS / 2 && (step + i) % 5 == 0 ? job.data : other);
    }
    job_print(job);
}

void arguments_hidden_pointers(void)
{
    struct job job = job_create();
    CUfunction indirect = job_kernel(job, "stir_indirect");
    CUfunction disguised = job_kernel(job, "stir_disguised");
    CUdeviceptr buffers[] = {job.data, new_buffer(1), new_buffer(2)};
    CUdeviceptr slot = new_buffer(3);
    FOR_STEPS (job, step) {
        CHECK(cuMemcpyHtoDAsync(slot, &buffers[step % 3], sizeof *buffers, job.stream));
        for (uint32_t i = 0; i < CHAIN / 2; i++) {
            LAUNCH(job, indirect, &slot, U32(WORDS), U32(i));
            LAUNCH(job, disguised, ADDRESS(~buffers[step / 7 % 3]), U32(WORDS), U32(i));
        }
    }
    for (int i = 0; i < 3; i++)
        print_buffer("buffer", buffers[i]);
}

void arguments_padded_struct(void)
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, "absorb_padded");
    CUdeviceptr inputs[] = {new_buffer(1), new_buffer(2)};
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < CHAIN; i++) {
            struct padded argument;
            memset(&argument, (int)(step + i), sizeof argument);
            argument.tag = i;
            argument.data = (uint32_t *)job.data;
            argument.salt = step / 10;
            argument.input = (const uint32_t *)inputs[step / 50 % 2];
            argument.count = WORDS;
            LAUNCH(job, function, &argument);
        }
    }
    job_print(job);
}

/* Constant memory changes between launches, and a kernel with no parameters changes a global. */
void arguments_module_variables(void)
{
    struct job job = job_create();
    CUfunction tick = job_kernel(job, "tick");
    CUfunction reader = job_kernel(job, "stir_by_variables");
    CUdeviceptr constant;
    CHECK(cuModuleGetGlobal(&constant, NULL, job.module, "constant_salt"));
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < 2 * CHAIN; i++) {
            if (i == 0)
                CHECK(cuMemcpyHtoDAsync(constant, &step, sizeof step, job.stream));
            if (i == CHAIN)
                CHECK(cuMemcpyDtoDAsync(constant, job.data, sizeof step, job.stream));
            CHECK(job_try(job, tick, NULL));
            LAUNCH(job, reader, &job.data, U32(WORDS));
        }
    }
    job_print(job);
}

void arguments_aligned_descriptor(void)
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, "absorb_descriptor");
    struct descriptor descriptor = {0};
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < CHAIN; i++) {
            descriptor.words[(step + i) % 32]++;
            LAUNCH(job, function, &job.data, &descriptor, U32(WORDS));
        }
    }
    job_print(job);
}

void arguments_largest(void)
{
    static struct huge input;
    struct job job = job_create();
    CUfunction function = job_kernel(job, "absorb_huge");
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < 4; i++) {
            input.words[step % 2 ? HUGE_WORDS - 1 - i : step * i]++;
            LAUNCH(job, function, &job.data, U32(HUGE_WORDS), &input);
        }
    }
    job_print(job);
}

/* The buffer and its size are overwritten as soon as the call returns. */
static void launch_packed(struct job job, CUfunction function, void *buffer, size_t size,
                          bool extended)
{
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CUlaunchConfig config = job_config(job, NULL, 0);
    if (extended)
        CHECK(cuLaunchKernelEx(&config, function, NULL, extra));
    else
        CHECK(cuLaunchKernel(function, BLOCKS, 1, 1, BLOCK, 1, 1, 0, job.stream, NULL, extra));
    explicit_bzero(buffer, size);
    explicit_bzero(&size, sizeof size);
}

void arguments_extra_buffer(void)
{
    struct job job = job_create();
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < CHAIN; i++) {
            struct {
                CUdeviceptr data;
                uint32_t count, salt;
            } packed = {job.data, WORDS, step + i};
            launch_packed(job, job.stir, &packed, sizeof packed, i % 2);
        }
        CHECK(job_try(job, job.stir, STIR_ARGS(job, step)));
    }
    job_print(job);
}

/* As NCCL does it. The buffer is on the heap, where a sanitizer sees a read past its end. */
void arguments_short_extra_buffer(void)
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, "absorb_huge");
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < CHAIN; i++) {
            uint32_t used = 1 + 4 * (step % 3);
            size_t size = (3 + used) * sizeof used;
            uint32_t *packed = malloc(size);
            memset(packed, (int)(step + i), size);
            memcpy(packed, &job.data, sizeof job.data);
            packed[2] = used;
            launch_packed(job, function, packed, size, true);
            free(packed);
        }
    }
    job_print(job);
}
