/* A flag that one side raises to rising values, and the other waits for. */
#pragma once

#include "tests/programs/program.h"

struct signal {
    CUfunction set, await;
    uint32_t *flag, *timed_out;
};

/* Runs each kernel once: loading one lazily would wait for a kernel that is spinning. */
struct signal signal_create(struct job job);

/* Each launches a kernel on the job's stream. */
void signal_set(struct signal signal, struct job job, uint32_t value);
void signal_await(struct signal signal, struct job job, uint32_t value);
