#include "tests/programs/signalling.h"

void signal_set(struct signal signal, struct job job, uint32_t value)
{
    LAUNCH(job, signal.set, &signal.flag, &value);
}

void signal_await(struct signal signal, struct job job, uint32_t value)
{
    LAUNCH(job, signal.await, &signal.flag, &value, &signal.timed_out);
}

struct signal signal_create(struct job job)
{
    struct signal signal = {job_kernel(job, "set_flag"), job_kernel(job, "await_flag"),
                            new_pinned(1), new_pinned(1)};
    signal_set(signal, job, 0);
    signal_await(signal, job, 0);
    job_chain(job, 0);
    job_sync(job);
    return signal;
}
