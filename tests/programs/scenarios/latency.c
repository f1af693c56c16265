/* How long work is held, and how far the host gets ahead. */
#include "tests/programs/scenarios.h"
#include "tests/programs/signalling.h"

enum {
    DRIVER_QUEUE_DEPTH = 1024,
    POLLS = 4 * STEPS,
    STALL_US = 30000,
};

/* These three run with a deadline that is longer than any spin. */
void latency_flag_is_polled(void)
{
    struct job job = job_create();
    struct signal signal = signal_create(job);
    for (uint32_t step = 1; step <= POLLS; step++) {
        job_chain(job, step);
        signal_set(signal, job, step);
        spin_until(signal.flag, step);
    }
    job_print(job);
}

void latency_download_is_polled(void)
{
    struct job job = job_create();
    CUdeviceptr counter = new_buffer(1);
    uint32_t *copy = new_pinned(1);
    for (uint32_t step = 1; step <= POLLS; step++) {
        job_chain(job, step);
        CHECK(cuMemsetD32Async(counter, step, 1, job.stream));
        CHECK(cuMemcpyDtoHAsync(copy, counter, sizeof *copy, job.stream));
        spin_until(copy, step);
    }
    job_print(job);
}

static void count_up(void *counter)
{
    __atomic_add_fetch((uint32_t *)counter, 1, __ATOMIC_RELEASE);
}

void latency_host_function_is_polled(void)
{
    struct job job = job_create();
    uint32_t counter = 0;
    for (uint32_t step = 1; step <= POLLS; step++) {
        job_chain(job, step);
        CHECK(cuLaunchHostFunc(job.stream, count_up, &counter));
        spin_until(&counter, step);
    }
    job_print(job);
}

/* The launches never pause for as long as the deadline, and never fill a batch. */
void latency_trickle(void)
{
    enum {
        MOST_LAUNCHES = 200
    };
    struct job job = job_create();
    struct signal signal = signal_create(job);
    bool is_seen = false;
    for (uint32_t i = 1; i <= MOST_LAUNCHES; i++) {
        signal_set(signal, job, i);
        usleep(is_seen ? 0 : 4000);
        is_seen |= __atomic_load_n(signal.flag, __ATOMIC_ACQUIRE) > 0;
    }
    printf("seen meanwhile: %d\n", is_seen);
}

struct lead {
    struct signal signal;
    uint32_t launches, launches_at_stall;
};

static void *release_at_stall(void *argument)
{
    struct lead *lead = argument;
    do {
        lead->launches_at_stall = __atomic_load_n(&lead->launches, __ATOMIC_RELAXED);
        usleep(STALL_US);
    } while (lead->launches_at_stall != __atomic_load_n(&lead->launches, __ATOMIC_RELAXED));
    __atomic_store_n(lead->signal.flag, 1, __ATOMIC_RELEASE);
    return NULL;
}

static void run_ahead(struct job job, struct lead *lead)
{
    for (uint32_t i = 0; i < 3 * DRIVER_QUEUE_DEPTH; i++) {
        CHECK(job_try(job, job.stir, STIR_ARGS(job, 0)));
        __atomic_add_fetch(&lead->launches, 1, __ATOMIC_RELAXED);
    }
}

void latency_host_runs_ahead(void)
{
    struct job job = job_create();
    struct lead lead = {.signal = signal_create(job)};
    for (int i = 0; i < 3; job_sync(job), i++)
        run_ahead(job, &(struct lead){0});
    signal_await(lead.signal, job, 1);
    pthread_t thread = start_thread(release_at_stall, &lead);
    run_ahead(job, &lead);
    pthread_join(thread, NULL);
    printf("within half as much again: %d\n", lead.launches_at_stall <= DRIVER_QUEUE_DEPTH * 3 / 2);
    signal_check(lead.signal);
    job_print(job);
}
