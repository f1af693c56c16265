/* Calls that fail, and kernels that fault, in the middle of a hot sequence. */
#include "tests/programs/scenarios.h"

static void misbehave_when_hot(void (*misbehave)(struct job job))
{
    struct job job = job_create();
    FOR_STEPS (job, step) {
        job_chain(job, step);
        if (step == STEPS / 2 || step == STEPS - 10)
            misbehave(job);
        job_chain(job, 1);
    }
    job_print(job);
}

static CUresult launch_sized(struct job job, unsigned grid_x, unsigned grid_y, unsigned block,
                             unsigned shared)
{
    return cuLaunchKernel(job.stir, grid_x, grid_y, 1, block, 1, 1, shared, job.stream,
                          STIR_ARGS(job, 1), NULL);
}

static void launch_invalidly(struct job job)
{
    show("empty grid", launch_sized(job, 0, 1, BLOCK, 0));
    show("wide grid", launch_sized(job, 1U << 31, 1, BLOCK, 0));
    show("tall grid", launch_sized(job, 1, 65536, BLOCK, 0));
    show("empty block", launch_sized(job, BLOCKS, 1, 0, 0));
    show("large block", launch_sized(job, BLOCKS, 1, 2048, 0));
    show("shared memory", launch_sized(job, BLOCKS, 1, BLOCK, 1 << 20));
    show("no function", job_try(job, NULL, STIR_ARGS(job, 1)));
}

void errors_invalid_launches(void)
{
    misbehave_when_hot(launch_invalidly);
}

static CUresult launch_with_extra(struct job job, void **arguments, void *key, size_t size)
{
    uint64_t packed[4] = {job.data, WORDS};
    void *extra[] = {key, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    return cuLaunchKernel(job.stir, BLOCKS, 1, 1, BLOCK, 1, 1, 0, job.stream, arguments, extra);
}

static void launch_malformed(struct job job)
{
    void *const buffer = CU_LAUNCH_PARAM_BUFFER_POINTER;
    show("sound buffer", launch_with_extra(job, NULL, buffer, 16));
    show("long buffer", launch_with_extra(job, NULL, buffer, 32));
    show("unknown key", launch_with_extra(job, NULL, (void *)0x77, 16));
    show("both forms", launch_with_extra(job, STIR_ARGS(job, 1), buffer, 16));
    show("no arguments", job_try(job, job.stir, NULL));
    show("null argument", job_try(job, job.stir, ARGS(&job.data, U32(WORDS), NULL)));
}

void errors_malformed_arguments(void)
{
    misbehave_when_hot(launch_malformed);
}

static void launch_ragged_cluster(struct job job)
{
    CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value.clusterDim = {2, 1, 1}};
    CUlaunchConfig config = job_config(job, &cluster, 1);
    show("even grid", cuLaunchKernelEx(&config, job.stir, STIR_ARGS(job, 1), NULL));
    config.gridDimX++;
    show("ragged grid", cuLaunchKernelEx(&config, job.stir, STIR_ARGS(job, 1), NULL));
}

void errors_invalid_cluster(void)
{
    misbehave_when_hot(launch_ragged_cluster);
}

static void transfer_invalidly(struct job job)
{
    const size_t far_too_many = (size_t)1 << 36;
    show("misaligned memset", cuMemsetD32Async(job.data + 2, 0, 4, job.stream));
    show("long memset", cuMemsetD8Async(job.data, 0, far_too_many, job.stream));
    show("null memset", cuMemsetD8Async(0, 0, 4, job.stream));
    show("long copy", cuMemcpyDtoDAsync(job.data, job.data + 4, far_too_many, job.stream));
    show("copy from null", cuMemcpyDtoDAsync(job.data, 0, 4, job.stream));
    show("upload to null", cuMemcpyHtoDAsync(0, U32(1), 4, job.stream));

    CUdeviceptr pooled;
    CHECK(cuMemAllocAsync(&pooled, BYTES, job.stream));
    show("long memset in a pool", cuMemsetD8Async(pooled, 0, far_too_many, job.stream));
    show("long copy from a pool", cuMemcpyDtoDAsync(job.data, pooled, far_too_many, job.stream));
    CHECK(cuMemFreeAsync(pooled, job.stream));
}

void errors_invalid_transfers(void)
{
    misbehave_when_hot(transfer_invalidly);
}

static void launch_without_context(struct job job)
{
    CUdevice device;
    CHECK(cuCtxSetCurrent(NULL));
    show("device", cuCtxGetDevice(&device));
    show("launch", job_try(job_on(job, NULL), job.stir, STIR_ARGS(job, 1)));
    CHECK(cuCtxSetCurrent(job.context));
}

void errors_no_current_context(void)
{
    misbehave_when_hot(launch_without_context);
}

/* The kernel ends a hot sequence, and on the last step its input goes wrong. */
static void fault_when_hot(const char *name, CUdeviceptr (*spoil)(CUdeviceptr input))
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, name);
    CUdeviceptr input = new_buffer(1);
    FOR_STEPS (job, step) {
        job_chain(job, step);
        LAUNCH(job, function, &job.data, &input, U32(WORDS / 8));
    }
    job_print(job);
    job_chain(job, 1);
    LAUNCH(job, function, &job.data, ADDRESS(spoil(input)), U32(WORDS / 8));
    show("sync", cuStreamSynchronize(job.stream));
    show("next launch", job_try(job, job.stir, STIR_ARGS(job, 1)));
    show("next memset", cuMemsetD8Async(job.data, 0, 4, job.stream));
    show("next allocation", cuMemAlloc(&input, BYTES));
}

static CUdeviceptr unmapped(CUdeviceptr input)
{
    return input % 4096 + 4096;
}

static CUdeviceptr misaligned(CUdeviceptr input)
{
    return input + 4;
}

void errors_illegal_address(void)
{
    fault_when_hot("absorb", unmapped);
}

void errors_misaligned_address(void)
{
    fault_when_hot("absorb_quads", misaligned);
}

/* Each allocator in turn asks for all the memory that would be free if there were no graphs. */
void errors_memory_taken_by_graphs(void)
{
    enum {
        REST = 4 << 20
    };
    struct job job = job_create();
    size_t available;
    size_t total;
    CUdeviceptr memory;
    CHECK(cuMemGetInfo(&available, &total));
    CHECK(cuMemAlloc(&memory, available - REST));

    job_repeat(job);
    CHECK(cuMemAlloc(&memory, REST));
    CHECK(cuMemFree(memory));

    job_repeat(job);
    CHECK(cuMemAllocAsync(&memory, REST, job.stream));
    CHECK(cuMemFreeAsync(memory, job.stream));
    CHECK(cuMemAlloc(&memory, 1));
    CHECK(cuMemFree(memory));

    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle physical;
    job_repeat(job);
    CHECK(cuMemCreate(&physical, REST, &kind, 0));
    show("one byte more", cuMemAlloc(&memory, 1));
    job_chain(job, 1);
    job_print(job);
}

/* The environment makes the second sync of the context fail. */
static void fail_late(void)
{
    struct job job = job_create();
    job_repeat(job);
    show("sync", cuCtxSynchronize());
}

void errors_contained(void)
{
    fail_late();
}

void errors_tensor_memory_leak(void)
{
    fail_late();
}

void errors_mps_client_terminated(void)
{
    fail_late();
}

void errors_external_device(void)
{
    fail_late();
}
