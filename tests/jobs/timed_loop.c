/* A loop that times itself. Usage: timed_loop NAME=NUMBER..., with the names in `options`.
 *
 * After the loop it prints a line for its start and for each step's end: the time, and how much of
 * it the program has spent in syncs, on a core and in launches, all in nanoseconds. */
#include <inttypes.h>
#include <time.h>

#include "tests/programs/program.h"

enum {
    MOST_STEPS = 100000,
    MOST_COPIES = 8,
};

static struct {
    uint32_t steps, gpu_us, host_us, sleep_us;
    uint32_t sync_every; /* steps; 0 for one sync after the loop */
    uint32_t inner_syncs;
    uint32_t start_up_ms;
    uint32_t second_thread; /* launches half of each step, as PyTorch's autograd does */
    uint32_t poll_stream;   /* in place of each sync */
    uint32_t poll_events;   /* likewise: 1, or 2 to ask first about one that is done */
    uint32_t poll_us;       /* asleep between polls */
    uint32_t glances;       /* queries before the host's work, with one more after it */
    uint32_t copies;        /* of one kernel, from as many modules, which the steps use in turn */
    uint32_t memsets;       /* in each step */
    uint32_t downloads;     /* to pinned memory, in each half of a step */
} options = {.steps = 100, .sync_every = 1, .copies = 1};

static struct reading {
    uint64_t time_ns, waited_ns, worked_ns, launching_ns;
} readings[MOST_STEPS + 1], now;

static struct job job;
static CUfunction delays[MOST_COPIES];
static CUevent done_event, event;
static pthread_barrier_t turn;
static void *pinned;

static void read_option(const char *word)
{
#define READ(name)                                   \
    if (strncmp(word, #name "=", sizeof #name) == 0) \
    options.name = (uint32_t)strtoul(word + sizeof #name, NULL, 10)
    READ(steps);
    READ(gpu_us);
    READ(host_us);
    READ(sleep_us);
    READ(sync_every);
    READ(inner_syncs);
    READ(start_up_ms);
    READ(second_thread);
    READ(poll_stream);
    READ(poll_events);
    READ(poll_us);
    READ(glances);
    READ(copies);
    READ(memsets);
    READ(downloads);
}

static uint64_t cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static bool is_done(void)
{
    if (options.poll_events == 2)
        CHECK(cuEventQuery(done_event));
    return (options.poll_stream ? cuStreamQuery(job.stream) : cuEventQuery(event)) == CUDA_SUCCESS;
}

static void poll(void)
{
    CHECK(cuEventRecord(event, job.stream));
    while (!is_done())
        if (options.poll_us)
            usleep(options.poll_us);
}

static void synchronise(void)
{
    uint64_t start = clock_now_ns();
    if (options.poll_stream || options.poll_events)
        poll();
    else
        job_sync(job);
    now.waited_ns += clock_now_ns() - start;
}

static void launch_half(void)
{
    uint64_t start = cpu_ns();
    for (uint32_t i = 0; i < options.glances; i++)
        cuStreamQuery(job.stream);
    for (uint32_t i = 0; i < options.downloads; i++)
        CHECK(cuMemcpyDtoHAsync(pinned, job.data, sizeof(uint32_t), job.stream));
    while (cpu_ns() - start < options.host_us * UINT64_C(500))
        continue;
    if (options.glances)
        cuStreamQuery(job.stream);

    uint64_t launch_start = clock_now_ns();
    job_chain(job, 1);
    now.launching_ns += clock_now_ns() - launch_start;
    now.worked_ns += cpu_ns() - start;
}

static void *launch_second_halves(void *unused)
{
    CHECK(cuCtxSetCurrent(job.context));
    for (uint32_t step = 0; step < options.steps; step++) {
        pthread_barrier_wait(&turn);
        launch_half();
        pthread_barrier_wait(&turn);
    }
    return unused;
}

/* 2 * CHAIN + 1 launches. */
static void run_step(CUfunction delay)
{
    if (options.sleep_us)
        usleep(options.sleep_us);
    launch_half();
    if (options.inner_syncs)
        synchronise();

    uint64_t launch_start = clock_now_ns();
    LAUNCH(job, delay, &options.gpu_us);
    for (uint32_t i = 0; i < options.memsets; i++)
        CHECK(cuMemsetD32Async(job.data, i, 1, job.stream));
    now.launching_ns += clock_now_ns() - launch_start;
    if (options.inner_syncs)
        synchronise();
    if (options.second_thread) {
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
    } else {
        launch_half();
    }
}

static void take_reading(uint32_t steps)
{
    now.time_ns = clock_now_ns();
    readings[steps] = now;
}

int main(int count, char **words)
{
    for (int i = 1; i < count; i++)
        read_option(words[i]);
    EXPECT(options.steps <= MOST_STEPS && pthread_barrier_init(&turn, NULL, 2) == 0);
    job = job_create();
    EXPECT(options.copies >= 1 && options.copies <= MOST_COPIES);
    for (uint32_t i = 0; i < options.copies; i++) {
        job_load(&job);
        delays[i] = job_kernel(job, "delay");
    }
    CHECK(cuEventCreate(&done_event, CU_EVENT_DISABLE_TIMING));
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CHECK(cuEventRecord(done_event, job.stream));
    if (options.downloads)
        CHECK(cuMemHostAlloc(&pinned, sizeof(uint32_t), 0));
    if (options.second_thread)
        pthread_detach(start_thread(launch_second_halves, NULL));
    job_chain(job, 0);
    usleep(options.start_up_ms * 1000);
    job_sync(job);

    take_reading(0);
    for (uint32_t step = 1; step <= options.steps; step++) {
        run_step(delays[step % options.copies]);
        if (step == options.steps || (options.sync_every && step % options.sync_every == 0))
            synchronise();
        take_reading(step);
    }
    for (const struct reading *at = readings; at <= readings + options.steps; at++)
        printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", at->time_ns, at->waited_ns,
               at->worked_ns, at->launching_ns);
    return 0;
}
