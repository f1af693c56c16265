/* Kernels that a graph would change, among ordinary ones that must still be replayed. */
#include "tests/programs/scenarios.h"

enum {
    USES_PER_STEP = 4
};

static struct job hazard_job(void)
{
    struct job job = job_create();
    job_load_image(&job, map_image("hazards.fatbin"));
    return job;
}

static CUdeviceptr upload(const void *contents, size_t size)
{
    CUdeviceptr memory;
    CHECK(cuMemAlloc(&memory, size));
    CHECK(cuMemcpyHtoD(memory, contents, size));
    CHECK(cuCtxSynchronize());
    return memory;
}

static void run_between_chains(struct job job, const char *kernel, void **arguments)
{
    CUfunction function = job_kernel(job, kernel);
    FOR_STEPS (job, step) {
        for (int i = 0; i < USES_PER_STEP; i++) {
            CHECK(job_try(job, function, arguments));
            job_chain(job, step);
        }
    }
    job_print(job);
}

void hazards_device_launch(void)
{
    struct job job = hazard_job();
    run_between_chains(job, "launch_child", ARGS(&job.data));
}

void hazards_grid_id(void)
{
    struct job job = hazard_job();
    CUdeviceptr highest = upload(&(uint64_t){0}, sizeof(uint64_t));
    run_between_chains(job, "count_new_grids", ARGS(&job.data, &highest));
}

/* One slot holds the descriptor of each input in turn. */
static void rewrite_descriptors(const char *reader)
{
    struct job job = hazard_job();
    CUfunction copy = job_kernel(job, "copy_descriptor");
    CUfunction load = job_kernel(job, reader);
    CUtensorMap maps[USES_PER_STEP + 1] = {0};
    for (uint32_t i = 0; i < USES_PER_STEP; i++)
        CHECK(cuTensorMapEncodeTiled(
            &maps[i], CU_TENSOR_MAP_DATA_TYPE_UINT32, 1, (void *)(uintptr_t)new_buffer(i),
            &(cuuint64_t){WORDS}, &(cuuint64_t){0}, &(cuuint32_t){4}, &(cuuint32_t){1},
            CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
            CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    CUdeviceptr table = upload(maps, sizeof maps);
    CUdeviceptr slot = table + USES_PER_STEP * sizeof *maps;
    FOR_STEPS (job, step) {
        job_chain(job, step);
        for (uint32_t i = 0; i < USES_PER_STEP; i++) {
            LAUNCH(job, copy, &slot, ADDRESS(table + i * sizeof *maps));
            LAUNCH(job, load, &job.data, &slot);
        }
    }
    job_print(job);
}

void hazards_tensor_map(void)
{
    rewrite_descriptors("load_unacquired");
}

void hazards_tensor_map_acquired(void)
{
    rewrite_descriptors("load_acquired");
}

/* The host waits for the flag with no CUDA call, and then reads the data. */
static void poll_for_data(struct job job, uint32_t *shared, bool by_table, CUdeviceptr argument)
{
    CUfunction write = job_kernel(job, by_table ? "write_by_table" : "write_given");
    CUfunction raise = job_kernel(job, by_table ? "raise_by_table" : "raise_given");
    uint32_t early = 0;
    FOR_STEPS (job, step) {
        job_chain(job, step);
        LAUNCH(job, write, &argument, U32(step + 1));
        LAUNCH(job, raise, &argument, U32(step + 1));
        job_chain(job, step);
        cuStreamQuery(job.stream);
        spin_until(shared, step + 1);
        early += __atomic_load_n(shared + 1, __ATOMIC_ACQUIRE) != step + 1;
    }
    printf("flags that overtook their data: %u\n", early);
    job_print(job);
}

void hazards_pinned(void)
{
    struct job job = hazard_job();
    uint32_t *shared = new_pinned(2);
    poll_for_data(job, shared, false, (uintptr_t)shared);
}

void hazards_registered(void)
{
    static _Alignas(4096) uint32_t shared[1024];
    struct job job = hazard_job();
    CHECK(cuMemHostRegister(shared, sizeof shared, CU_MEMHOSTREGISTER_DEVICEMAP));
    poll_for_data(job, shared, false, (uintptr_t)shared);
}

void hazards_managed(void)
{
    struct job job = hazard_job();
    CUdeviceptr shared;
    CHECK(cuMemAllocManaged(&shared, BYTES, CU_MEM_ATTACH_GLOBAL));
    poll_for_data(job, memset((void *)(uintptr_t)shared, 0, BYTES), false, shared);
}

void hazards_pointer_in_table(void)
{
    struct job job = hazard_job();
    uint32_t *shared = new_pinned(2);
    poll_for_data(job, shared, true, upload(&shared, sizeof shared));
}

void hazards_pointer_in_variable(void)
{
    struct job job = hazard_job();
    uint32_t *shared = new_pinned(2);
    CUdeviceptr variable;
    job_repeat(job);
    CHECK(cuModuleGetGlobal(&variable, NULL, job.module, "shared_pointer"));
    CHECK(cuMemcpyAsync(variable, (uintptr_t)&shared, sizeof shared, job.stream));
    poll_for_data(job, shared, true, 0);
}

/* A node that was built for device memory must not be patched to pinned memory. */
void hazards_pinned_later(void)
{
    struct job job = hazard_job();
    CUfunction write = job_kernel(job, "write_given");
    CUfunction raise = job_kernel(job, "raise_given");
    CUdeviceptr private = new_buffer(1);
    FOR_STEPS (job, step) {
        job_chain(job, step);
        LAUNCH(job, write, &private, U32(step));
        LAUNCH(job, raise, &private, U32(step));
        job_chain(job, step);
    }
    uint32_t *shared = new_pinned(2);
    poll_for_data(job, shared, false, (uintptr_t)shared);
}

/* Only until it is freed, although the next allocation takes its address. */
void hazards_exported(void)
{
    struct job job = job_create();
    CUipcMemHandle handle;
    CHECK(cuIpcGetMemHandle(&handle, job.data));
    job_repeat(job);
    job_print(job);
    CHECK(cuMemFree(job.data));
    job.data = new_buffer(1);
    /* Another first kernel, so that `auto` does not go by what it chose for the first loop. */
    job.twist = job.stir;
    job_repeat(job);
    job_print(job);
}

void hazards_peer_access(void)
{
    CUcontext peer = open_device(1);
    open_device(0);
    struct job job = job_create();
    job_repeat(job);
    CHECK(cuCtxEnablePeerAccess(peer, 0));
    job_repeat(job);
    job_print(job);
}
