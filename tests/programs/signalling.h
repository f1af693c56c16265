/* A flag that one side raises to rising values, and the other waits for. */
#pragma once

#include "tests/programs/program.h"

struct signal {
    CUfunction set, await;
    uint32_t *flag, *timed_out;
};

/* Runs each kernel once: loading one lazily would wait for a kernel that is spinning. */
struct signal signal_create(struct job job);

/* The same in device memory, where nothing keeps its kernels out of graphs. */
struct signal signal_create_on_device(struct job job);

/* Waits for the context, and ends the program if any wait has timed out. */
void signal_check(struct signal signal);

/* Each launches a kernel on the job's stream. */
void signal_set(struct signal signal, struct job job, uint32_t value);
void signal_await(struct signal signal, struct job job, uint32_t value);
