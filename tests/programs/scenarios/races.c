/* Calls from a second thread that land in a narrow window, which SIM_LINGER holds open. */
#include "tests/programs/scenarios.h"
#include "tests/programs/signalling.h"

struct intruder {
    struct job job;
    struct signal signal;
};

/* Its launches go to the driver at once, as those on a per-thread stream do. */
static void *await_and_release(void *argument)
{
    const struct intruder *intruder = argument;
    CHECK(cuCtxSetCurrent(intruder->job.context));
    usleep(30000);
    signal_await(intruder->signal, job_on(intruder->job, CU_STREAM_PER_THREAD), 2);
    usleep(200000);
    signal_set(intruder->signal, intruder->job, 2);
    CHECK(cuCtxSynchronize());
    return NULL;
}

/* A waiting kernel is launched after the device was found idle, but before a graph is instantiated.
 * Instantiating would wait for that kernel, and keep out the launch that releases it. */
void races_launch_during_build(void)
{
    struct job job = job_create();
    struct intruder intruder = {job_on(job, new_stream(CU_STREAM_NON_BLOCKING)),
                                signal_create(job)};
    signal_await(intruder.signal, intruder.job, 1);
    for (uint32_t step = 0; step < STEPS / 8; job_sync(job), step++)
        job_chain(job, step);
    __atomic_store_n(intruder.signal.flag, 1, __ATOMIC_RELEASE);
    usleep(5000);

    pthread_t thread = start_thread(await_and_release, &intruder);
    job_sync(intruder.job);
    pthread_join(thread, NULL);
    EXPECT(!*intruder.signal.timed_out);
    job_repeat(job);
    job_print(job);
}

struct setter {
    struct job job;
    CUfunction function;
    uint32_t *flag;
};

static CUresult launch_with_buffer(const struct setter *setter)
{
    struct {
        uint32_t *flag;
        uint32_t value;
    } arguments = {setter->flag, 1};
    size_t size = sizeof(uint32_t *) + sizeof(uint32_t);
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CUlaunchConfig config = job_config(setter->job, NULL, 0);
    return cuLaunchKernelEx(&config, setter->function, NULL, extra);
}

static void *launch_for_the_first_time(void *argument)
{
    const struct setter *setter = argument;
    CHECK(cuCtxSetCurrent(setter->job.context));
    CHECK(launch_with_buffer(setter));
    return NULL;
}

/* Before a launch returns, its handle passes to another kernel. Its success says nothing of that.
 */
void races_unload_during_first_launch(void)
{
    struct job job = job_create();
    struct setter setter = {job, NULL, new_pinned(1)};
    CUmodule module;
    CUfunction successor;
    CHECK(cuModuleLoadData(&module, kernel_image()));
    CHECK(cuModuleGetFunction(&setter.function, module, "set_flag"));

    pthread_t thread = start_thread(launch_for_the_first_time, &setter);
    spin_until(setter.flag, 1);
    CHECK(cuModuleUnload(module));
    CHECK(cuModuleLoadData(&module, kernel_image()));
    CHECK(cuModuleGetFunction(&successor, module, "delay"));
    EXPECT(successor == setter.function);
    pthread_join(thread, NULL);
    show("too many arguments", launch_with_buffer(&setter));
    job_repeat(job);
    job_print(job);
}
