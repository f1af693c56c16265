/* Launches that differ in their handle, dimensions or attributes. */
#include "tests/programs/scenarios.h"

enum {
    LARGE_SHARED = 64 * 1024
};

void launches_kernel_handles(void)
{
    struct job job = job_create();
    job.stir = (CUfunction)new_library_kernel("stir");
    CHECK(cuKernelGetFunction(&job.twist, new_library_kernel("twist")));
    job_repeat(job);
    job_print(job);
}

/* As cuDNN does, with a kernel compiled anew for each sequence length. */
void launches_same_name_other_code(void)
{
    enum {
        MODULES = 40
    };
    struct job jobs[MODULES] = {job_create()};
    for (int i = 1; i < MODULES; i++) {
        jobs[i] = jobs[0];
        job_load(&jobs[i]);
    }
    FOR_STEPS (jobs[0], step)
        job_chain(jobs[step % MODULES], step);
    CHECK(cuModuleUnload(jobs[1].module));
    job_repeat(jobs[0]);
    job_print(jobs[0]);
}

/* cuDNN also sets each such kernel's attributes before every launch, which concerns no other. */
void launches_same_name_other_attributes(void)
{
    enum {
        LIBRARIES = 40
    };
    CUkernel kernels[LIBRARIES];
    struct job job = job_create();
    for (int i = 0; i < LIBRARIES; i++)
        kernels[i] = new_library_kernel("stir");
    FOR_STEPS (job, step) {
        int which = (int)(step % LIBRARIES);
        CUkernel kernel = kernels[which];
        job.stir = (CUfunction)kernel;
        for (int i = 0; i < 4; i++) {
            CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 64 * which,
                                       kernel, 0));
            CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, which,
                                       kernel, 0));
            CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1,
                                       kernel, 0));
            job_chain(job, step);
        }
    }
    job_print(job);
}

static void vary_shape(void (*vary)(CUlaunchConfig *config, uint32_t step, uint32_t i))
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, "stir_by_shape");
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < CHAIN; i++) {
            CUlaunchConfig config = job_config(job, NULL, 0);
            vary(&config, step, i);
            CHECK(launch_shaped(job, function, config));
        }
    }
    job_print(job);
}

static void vary_grid(CUlaunchConfig *config, uint32_t step, uint32_t i)
{
    config->gridDimX = 1 + (step + i) % 5;
    config->gridDimY = 1 + step / 16 % 3;
    config->gridDimZ = 1 + step / 64;
}

static void vary_block(CUlaunchConfig *config, uint32_t step, uint32_t i)
{
    config->blockDimX = i == 5 && step % 2 ? 32 : BLOCK;
    config->blockDimY = 1 + step / 100;
}

static void vary_shared_memory(CUlaunchConfig *config, uint32_t step, uint32_t i)
{
    config->sharedMemBytes = (step * 3 + i) % 8 * 1024;
}

/* Only the cluster's size tells one step from the next. */
static void vary_cluster(CUlaunchConfig *config, uint32_t step, uint32_t i)
{
    static CUlaunchAttribute cluster;
    memset(&cluster, (int)(step + i), sizeof cluster);
    cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    cluster.value.clusterDim.x = 2 << step % 2;
    cluster.value.clusterDim.y = cluster.value.clusterDim.z = 1;
    config->gridDimX = BLOCKS * (1 + step / 40);
    config->attrs = &cluster;
    config->numAttrs = 1;
}

/* A grid that the preferred size does not divide must still fail in its own call. */
void launches_preferred_clusters(void)
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, "stir_by_shape");
    FOR_STEPS (job, step) {
        CUlaunchAttribute sizes[] = {
            {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {1, 1, 1}},
            {.id = CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION,
             .value.preferredClusterDim = {2 << step % 2, 1, 1}},
        };
        CUlaunchConfig config = job_config(job, sizes, 2);
        launch_shaped_chain(job, function, config);
        config.gridDimX++;
        EXPECT(launch_shaped(job, function, config) == CUDA_ERROR_INVALID_CLUSTER_SIZE);
    }
    job_print(job);
}

void launches_changing_grid(void)
{
    vary_shape(vary_grid);
}

void launches_changing_block(void)
{
    vary_shape(vary_block);
}

void launches_changing_shared_memory(void)
{
    vary_shape(vary_shared_memory);
}

void launches_clusters(void)
{
    vary_shape(vary_cluster);
}

static void limit_function(CUfunction function, int bytes)
{
    CHECK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes));
}

static void limit_kernel(CUfunction kernel, int bytes)
{
    CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes,
                               (CUkernel)kernel, 0));
}

/* Launches that came before the limit fell succeed, and one that comes after fails. */
static void lower_limit(struct job job, CUfunction function, void (*limit)(CUfunction, int))
{
    CUlaunchConfig config = job_config(job, NULL, 0);
    config.sharedMemBytes = LARGE_SHARED;
    FOR_STEPS (job, step) {
        limit(function, LARGE_SHARED);
        launch_shaped_chain(job, function, config);
        if (step % 20 == 19) {
            limit(function, 1024);
            show("over the limit", launch_shaped(job, function, config));
        }
        job_chain(job, step);
    }
    job_print(job);
}

void launches_function_limit_lowered(void)
{
    struct job job = job_create();
    lower_limit(job, job_kernel(job, "stir_by_shape"), limit_function);
}

void launches_kernel_limit_lowered(void)
{
    struct job job = job_create();
    lower_limit(job, (CUfunction)new_library_kernel("stir_by_shape"), limit_kernel);
}

static void limit_function_of_kernel(CUfunction kernel, int bytes)
{
    CUfunction function;
    CHECK(cuKernelGetFunction(&function, (CUkernel)kernel));
    limit_function(function, bytes);
}

void launches_limit_lowered_by_other_handle(void)
{
    struct job job = job_create();
    lower_limit(job, (CUfunction)new_library_kernel("stir_by_shape"), limit_function_of_kernel);
}

/* The limit changes before each launch, which needs `share` percent of it. */
static void toggle_limit(int share)
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, "stir_by_shape");
    CUlaunchConfig config = job_config(job, NULL, 0);
    FOR_STEPS (job, step) {
        for (int i = 0; i < CHAIN; i++) {
            int limit = LARGE_SHARED / 2 << i % 2;
            limit_function(function, limit);
            config.sharedMemBytes = (unsigned)(limit * share / 100);
            CHECK(launch_shaped(job, function, config));
        }
    }
    config.sharedMemBytes = LARGE_SHARED + 1;
    show("over the limit", launch_shaped(job, function, config));
    job_print(job);
}

void launches_limit_toggled_above_need(void)
{
    toggle_limit(25);
}

void launches_limit_toggled_with_need(void)
{
    toggle_limit(100);
}

struct limiter {
    CUcontext context;
    CUfunction function;
    bool is_done;
};

static void *keep_toggling_limit(void *argument)
{
    struct limiter *limiter = argument;
    CHECK(cuCtxSetCurrent(limiter->context));
    for (int i = 0; !__atomic_load_n(&limiter->is_done, __ATOMIC_RELAXED); i++) {
        limit_function(limiter->function, i % 2 ? LARGE_SHARED : 1024);
        usleep(20);
    }
    return NULL;
}

/* A launch may lose the race and fail in its own call, with an error that depends on the moment.
 * If it were held and refused later, the sync would fail. */
void launches_limit_toggled_by_other_threads(void)
{
    struct job job = job_create();
    struct limiter limiter = {job.context, job_kernel(job, "stir_by_shape"), false};
    pthread_t threads[] = {start_thread(keep_toggling_limit, &limiter),
                           start_thread(keep_toggling_limit, &limiter)};
    CUlaunchConfig config = job_config(job, NULL, 0);
    struct job scratch = job_with(job, new_buffer(1));
    config.sharedMemBytes = LARGE_SHARED;
    FOR_STEPS (job, step) {
        for (int i = 0; i < CHAIN; i++)
            launch_shaped(scratch, limiter.function, config);
        job_chain(job, step);
    }
    __atomic_store_n(&limiter.is_done, true, __ATOMIC_RELAXED);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    job_repeat(job);
    job_print(job);
}

static void show_answers(CUfunction function, CUkernel kernel)
{
    CUfunction_attribute shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int of_function = 0;
    int of_kernel = 0;
    CHECK(cuFuncGetAttribute(&of_function, shared, function));
    CHECK(cuKernelGetAttribute(&of_kernel, shared, kernel, 0));
    printf("shared: %d %d", of_function, of_kernel);
    for (CUlimit limit = 0; limit <= CU_LIMIT_CIG_ENABLED; limit++) {
        size_t value = 0;
        CUresult result = cuCtxGetLimit(&value, limit);
        printf(", %d %zu", result, value);
    }
    putchar('\n');
}

/* Questions that libraries ask over and over, whose answers change now and then. */
void launches_repeated_questions(void)
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, "stir_by_shape");
    CUkernel kernel = new_library_kernel("stir_by_shape");
    FOR_STEPS (job, step) {
        if (step % 20 == 5)
            limit_function(function, (int)(1024 + 16 * step));
        if (step % 20 == 15)
            limit_kernel((CUfunction)kernel, (int)(1024 + 16 * step));
        if (step == STEPS / 2)
            CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048));
        show_answers(function, kernel);
        job_chain(job, step);
    }
    job_print(job);
}

static void launch_with(struct job job, CUfunction function, uint32_t salt,
                        CUlaunchAttribute *attributes, unsigned count)
{
    CUlaunchConfig config = job_config(job, attributes, count);
    CHECK(cuLaunchKernelEx(&config, function, STIR_ARGS(job, salt), NULL));
}

void launches_cooperative(void)
{
    struct job job = job_create();
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    FOR_STEPS (job, step) {
        job_chain(job, step);
        CHECK(cuLaunchCooperativeKernel(job.stir, BLOCKS, 1, 1, BLOCK, 1, 1, 0, job.stream,
                                        STIR_ARGS(job, step)));
        job_chain(job, 1);
        launch_with(job, job.stir, step, &cooperative, 1);
    }
    show("too large", cuLaunchCooperativeKernel(job.stir, 1 << 20, 1, 1, BLOCK, 1, 1, 0, job.stream,
                                                STIR_ARGS(job, 0)));
    job_print(job);
}

/* Such a launch follows a kernel, a memset, and nothing. */
void launches_programmatic(void)
{
    struct job job = job_create();
    CUfunction function = job_kernel(job, "stir_dependent");
    CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < CHAIN; i++) {
            if (i == CHAIN / 2)
                CHECK(cuMemsetD32Async(job.data, step, 1, job.stream));
            launch_with(job, function, step + i, &early, 1);
        }
    }
    job_print(job);
}

void launches_hints(void)
{
    struct job job = job_create();
    CUlaunchAttribute hints[] = {
        {.id = CU_LAUNCH_ATTRIBUTE_IGNORE},
        {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 0},
        {.id = CU_LAUNCH_ATTRIBUTE_PRIORITY, .value.priority = -1},
        {.id = CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
         .value.memSyncDomain = CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE},
        {.id = CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, .value.sharedMemCarveout = 50},
        {.id = CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
         .value.accessPolicyWindow = {(void *)job.data, BYTES, 1, CU_ACCESS_PROPERTY_STREAMING,
                                      CU_ACCESS_PROPERTY_NORMAL}},
    };
    FOR_STEPS (job, step) {
        job_chain(job, step);
        for (size_t i = 0; i < sizeof hints / sizeof *hints; i++)
            launch_with(job, job.stir, step, &hints[i], 1);
    }
    job_print(job);
}

/* The launch records an event, which says that all before the launch has ended. */
void launches_attached_event(void)
{
    struct job job = job_create();
    CUfunction set_flag = job_kernel(job, "set_flag");
    uint32_t *flag = new_pinned(1);
    CUlaunchAttribute attached = {
        .id = CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT,
        .value.launchCompletionEvent.event = new_event(CU_EVENT_DISABLE_TIMING),
    };
    FOR_STEPS (job, step) {
        job_chain(job, step);
        LAUNCH(job, set_flag, &flag, &step);
        launch_with(job, job.stir, step, &attached, 1);
        CHECK(cuEventSynchronize(attached.value.launchCompletionEvent.event));
        EXPECT(*flag == step);
    }
    job_print(job);
}

static void launch_between_chains(const char *name)
{
    struct job job = job_create();
    struct job side = job_with(job, new_buffer(1));
    CUfunction function = job_kernel(job, name);
    FOR_STEPS (job, step) {
        job_chain(side, step);
        CHECK(job_try(side, function, STIR_ARGS(side, step)));
        job_absorb(job, side.data);
        job_chain(job, step);
    }
    job_print(job);
}

void launches_nccl_kernel(void)
{
    launch_between_chains("ncclDevKernel_Test");
}

void launches_excluded_kernel(void)
{
    launch_between_chains("fill");
}
