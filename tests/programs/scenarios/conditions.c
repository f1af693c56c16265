/* Drivers that are missing something, or are newer than cgshim. The environment sets the scene. */
#include "tests/programs/scenarios.h"
#include "tests/sim/future.h"

void conditions_no_device(void)
{
    int count = 0;
    show("init", cuInit(0));
    show("count", cuDeviceGetCount(&count));
    show("launch", job_try((struct job){0}, NULL, NULL));
}

void conditions_old_driver(void)
{
    arguments_changing_scalar();
}

void conditions_launch_blocking(void)
{
    arguments_changing_scalar();
}

void conditions_no_room_for_graphs(void)
{
    arguments_changing_scalar();
}

/* Most of a small graph's memory is not for its nodes. Each draw settles a short batch. */
void conditions_many_small_graphs(void)
{
    enum {
        BUDGET = 4 << 20,
        LENGTH = 6
    };
    struct job job = job_create();
    size_t before;
    size_t after;
    size_t total;
    CHECK(cuMemGetInfo(&before, &total));
    for (uint32_t draw = 0; draw < 16U << LENGTH; draw++) {
        for (uint32_t i = 0; i < LENGTH; i++)
            CHECK(job_try(job, draw >> i & 1 ? job.stir : job.twist, STIR_ARGS(job, i)));
        job_sync(job);
    }
    CHECK(cuMemGetInfo(&after, &total));
    EXPECT(before - after <= BUDGET);
    job_print(job);
}

void conditions_graphs_refused(void)
{
    transfers_device_copies();
}

static void *from_the_future(const char *name)
{
    void *function;
    CHECK(cuGetProcAddress(name, &function, FUTURE_VERSION, CU_GET_PROC_ADDRESS_DEFAULT, NULL));
    EXPECT(function);
    return function;
}

/* It must see all earlier work, and get its arguments from registers and the stack unharmed. */
void conditions_unknown_function(void)
{
    struct job job = job_create();
    __typeof__(cuStreamProbe) *probe_stream = from_the_future("cuStreamProbe");
    FOR_STEPS (job, step) {
        struct stream_probe probe;
        job_chain(job, step);
        CHECK(probe_stream(job.stream, 1, 2, 3, 4, 5, 6, 7, step, 0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5,
                           7.5, step / 8.0, 9.25F, &probe));
        printf("digest %.3f after %llu\n", probe.digest, probe.submitted);
    }
    job_print(job);
}

void conditions_newer_abi(void)
{
    struct job job = job_create();
    job_repeat(job);
    job_chain(job, 1);
    __typeof__(cuMemsetD32Async_v2) *set = from_the_future("cuMemsetD32Async");
    FOR_STEPS (job, step) {
        job_chain(job, step);
        CHECK(set(job.stream, 3, step, job.data));
    }
    job_print(job);
}

/* Makes `call` with work held, between two loops. */
static void interrupt_with(CUresult (*call)(struct job job))
{
    struct job job = job_create();
    job_repeat(job);
    job_chain(job, 1);
    CHECK(call(job));
    job_repeat(job);
    job_print(job);
}

static CUresult destroy_by_newer_abi(struct job job)
{
    (void)job;
    return ((__typeof__(cuStreamDestroy_v3) *)from_the_future("cuStreamDestroy"))(new_stream(0));
}

void conditions_newer_vital_abi(void)
{
    interrupt_with(destroy_by_newer_abi);
}

/* cuda.h has deprecated it, so it is found by name. */
static CUresult bind_texture_reference(struct job job)
{
    (void)job;
    return ((CUresult(*)(CUtexref, unsigned))from_the_future("cuTexRefSetFlags"))(NULL, 0);
}

void conditions_texture_reference(void)
{
    interrupt_with(bind_texture_reference);
}

/* Only this thread may make it current, also to send work that waits for the deadline. */
static CUresult work_in_green_context(struct job job)
{
    CUgreenCtx green;
    CUcontext context;
    CHECK(cuGreenCtxCreate(&green, NULL, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuCtxFromGreenCtx(&context, green));
    CHECK(cuCtxSetCurrent(context));
    struct job inside = job_create();
    job_repeat(inside);
    job_chain(inside, 1);
    usleep(20000);
    job_print(inside);
    return cuCtxSetCurrent(job.context);
}

void conditions_green_context(void)
{
    interrupt_with(work_in_green_context);
}

static CUresult raise_stack_limit(struct job job)
{
    (void)job;
    return cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048);
}

void conditions_limit_changed(void)
{
    interrupt_with(raise_stack_limit);
}

static CUresult prefer_shared_memory(struct job job)
{
    (void)job;
    return cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_SHARED);
}

void conditions_cache_config_changed(void)
{
    interrupt_with(prefer_shared_memory);
}

/* The driver may wait for the GPU when a limit is set, so held work still has to go first. */
void conditions_same_settings_at_every_step(void)
{
    struct job job = job_create();
    CHECK(raise_stack_limit(job));
    FOR_STEPS (job, step) {
        job_chain(job, step);
        CHECK(raise_stack_limit(job));
        job_chain(job, step);
        CHECK(prefer_shared_memory(job));
        job_chain(job, step);
    }
    job_print(job);
}

static CUresult share_memory(struct job job)
{
    CUipcMemHandle handle;
    return cuIpcGetMemHandle(&handle, job.data);
}

void conditions_memory_shared(void)
{
    interrupt_with(share_memory);
}
