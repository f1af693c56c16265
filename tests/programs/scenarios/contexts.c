/* Several devices and contexts in one process. */
#include "tests/programs/scenarios.h"

static struct job job_in_new_context(void)
{
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuCtxCreate(&context, NULL, 0, 0));
    return job_create();
}

static void expect_current(CUcontext expected)
{
    CUcontext current;
    CHECK(cuCtxGetCurrent(&current));
    EXPECT(current == expected);
}

static void print_in_own_context(struct job job)
{
    CHECK(cuCtxSetCurrent(job.context));
    job_print(job);
}

/* Each works on the legacy stream of its own context, so the stream's handle tells nothing. */
static void alternate(struct job first, struct job second)
{
    first.stream = second.stream = NULL;
    CHECK(cuCtxSetCurrent(first.context));
    FOR_STEPS (first, step) {
        job_chain(first, step);
        CHECK(cuCtxPushCurrent(second.context));
        job_chain(second, ~step);
        if (step % 2)
            job_sync(second);
        expect_current(second.context);
        CHECK(cuCtxPopCurrent(NULL));
        job_chain(first, 1);
        expect_current(first.context);
    }
    print_in_own_context(first);
    print_in_own_context(second);
}

void contexts_two_devices(void)
{
    struct job first = job_create();
    open_device(1);
    alternate(first, job_create());
}

void contexts_two_on_one_device(void)
{
    struct job first = job_create();
    alternate(first, job_in_new_context());
}

/* One kernel handle is a different function in each context. */
void contexts_kernel_follows_context(void)
{
    struct job first = job_create();
    struct job second = job_in_new_context();
    CUkernel kernel = new_library_kernel("stir");
    first.stir = first.twist = second.stir = second.twist = (CUfunction)kernel;
    alternate(first, second);
}

void contexts_stream_of_other_context(void)
{
    struct job first = job_create();
    struct job second = job_in_new_context();
    job_repeat(second);
    job_chain(second, 1);
    show("foreign function", job_try(second, first.stir, STIR_ARGS(second, 1)));
    CHECK(cuCtxSetCurrent(first.context));
    show("foreign stream", job_try(second, second.stir, STIR_ARGS(second, 2)));
    job_sync(second);
    expect_current(first.context);
    print_in_own_context(second);
}

void contexts_destroyed_with_work_held(void)
{
    struct job survivor = job_create();
    for (uint32_t life = 0; life < 2; life++) {
        struct job doomed = job_on(job_in_new_context(), NULL);
        job_repeat(doomed);
        job_print(doomed);
        job_chain(doomed, life);
        CHECK(cuCtxDestroy(doomed.context));
        expect_current(survivor.context);
        job_repeat(survivor);
    }
    job_print(survivor);
}

/* cuda.h has deprecated these two, so they are found by name. */
static void *find(const char *name)
{
    void *function;
    CHECK(cuGetProcAddress(name, &function, 2000, CU_GET_PROC_ADDRESS_DEFAULT, NULL));
    return function;
}

/* The context, and so its graphs, outlive every detachment but the last. */
void contexts_attached(void)
{
    struct job job = job_in_new_context();
    CUresult (*attach)(CUcontext *, unsigned) = find("cuCtxAttach");
    CUresult (*detach)(CUcontext) = find("cuCtxDetach");
    FOR_STEPS (job, step) {
        CUcontext attached;
        CHECK(attach(&attached, 0));
        job_chain(job, step);
        CHECK(detach(attached));
    }
    job_print(job);
    job_chain(job, 1);
    CHECK(detach(job.context));
    expect_current(NULL);
}
