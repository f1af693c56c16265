#include "tests/programs/signalling.h"

void signal_set(struct signal signal, struct job job, uint32_t value)
{
    LAUNCH(job, signal.set, &signal.flag, &value);
}

void signal_await(struct signal signal, struct job job, uint32_t value)
{
    LAUNCH(job, signal.await, &signal.flag, &value, &signal.timed_out);
}

static struct signal create_at(struct job job, uint32_t *flag, uint32_t *timed_out)
{
    struct signal signal = {job_kernel(job, "set_flag"), job_kernel(job, "await_flag"), NULL, NULL};
    signal.flag = flag;
    signal.timed_out = timed_out;
    signal_set(signal, job, 0);
    signal_await(signal, job, 0);
    job_chain(job, 0);
    job_sync(job);
    return signal;
}

struct signal signal_create(struct job job)
{
    return create_at(job, new_pinned(1), new_pinned(1));
}

struct signal signal_create_on_device(struct job job)
{
    CUdeviceptr words = new_buffer(0);
    CHECK(cuMemsetD32Async(words, 0, 2, job.stream));
    return create_at(job, (uint32_t *)words, (uint32_t *)words + 1);
}

void signal_check(struct signal signal)
{
    uint32_t timed_out;
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpy((CUdeviceptr)&timed_out, (CUdeviceptr)signal.timed_out, sizeof timed_out));
    EXPECT(!timed_out);
}
