/* Hosts and kernels that watch for work to happen, often with no CUDA call. */
#include <sys/prctl.h>
#include <time.h>

#include "tests/programs/scenarios.h"
#include "tests/programs/signalling.h"

static void finish(struct signal signal, struct job job)
{
    job_print(job);
    EXPECT(!*signal.timed_out);
}

void observers_queries(void)
{
    struct job job = job_create();
    struct signal signal = signal_create(job);
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    FOR_STEPS (job, step) {
        job_chain(job, step);
        signal_set(signal, job, step);
        if (step % 2)
            CHECK(cuEventRecord(event, job.stream));
        uint64_t limit = clock_now_ns() + SPIN_LIMIT_NS;
        while ((step % 2 ? cuEventQuery(event) : cuStreamQuery(job.stream)) != CUDA_SUCCESS) {
            EXPECT(clock_now_ns() < limit);
            usleep(20);
        }
        EXPECT(*signal.flag == step);
    }
    finish(signal, job);
}

/* Most steps end in a sync, so that there is a graph. The rest stop short of it and spin. */
static void spin_on_host(struct job job, struct signal signal)
{
    FOR_STEPS (job, step) {
        job_chain(job, step);
        signal_set(signal, job, step);
        if (step % 8 == 7)
            spin_until(signal.flag, step);
        job_chain(job, 1);
    }
    finish(signal, job);
}

void observers_host_spins_on_pinned(void)
{
    struct job job = job_create();
    spin_on_host(job, signal_create(job));
}

void observers_host_spins_on_managed(void)
{
    struct job job = job_create();
    struct signal signal = signal_create(job);
    CUdeviceptr flag;
    CHECK(cuMemAllocManaged(&flag, sizeof *signal.flag, CU_MEM_ATTACH_GLOBAL));
    signal.flag = (uint32_t *)flag;
    *signal.flag = 0;
    spin_on_host(job, signal);
}

/* The host releases the kernel only once it has seen the kernel before it run. */
void observers_kernel_waits_for_host(void)
{
    struct job job = job_create();
    struct signal started = signal_create(job);
    struct signal go = signal_create(job);
    FOR_STEPS (job, step) {
        job_chain(job, step);
        signal_set(started, job, step);
        signal_await(go, job, step);
        job_chain(job, 1);
        if (step % 8 == 7)
            spin_until(started.flag, step);
        __atomic_store_n(go.flag, step, __ATOMIC_RELEASE);
    }
    finish(go, job);
}

/* Both streams run the same kernels, so a graph shared between them would deadlock too. */
void observers_kernel_waits_for_later_launch(void)
{
    struct job waiter = job_create();
    struct job setter = job_sibling(waiter, CU_STREAM_NON_BLOCKING, 1);
    struct signal signal = signal_create(waiter);
    FOR_STEPS (waiter, step) {
        signal_await(signal, waiter, step + 1);
        signal_set(signal, waiter, step + 1);
        job_absorb(waiter, setter.data);
        job_chain(waiter, step);

        job_chain(setter, step);
        signal_set(signal, setter, step + 1);
        job_sync(setter);
    }
    finish(signal, waiter);
}

struct release {
    struct signal signal;
    struct job job;
    uint32_t asked; /* the value that the other thread's kernel is waiting for */
    uint32_t last;
    unsigned delay_us;
};

static void *release_when_asked(void *argument)
{
    struct release *release = argument;
    CHECK(cuCtxSetCurrent(release->job.context));
    for (uint32_t value = 1; value <= release->last; value++) {
        spin_until(&release->asked, value);
        usleep(release->delay_us);
        job_chain(release->job, value);
        signal_set(release->signal, release->job, value);
    }
    return NULL;
}

/* Each round queues a waiting kernel and `chains` behind it, for another thread to release. */
static void wait_for_thread(uint32_t rounds, uint32_t chains, unsigned delay_us)
{
    struct job job = job_create();
    struct release release = {signal_create(job), job_sibling(job, CU_STREAM_NON_BLOCKING, 1), 0,
                              rounds, delay_us};
    job_repeat(job);
    pthread_t thread = start_thread(release_when_asked, &release);
    for (uint32_t value = 1; value <= rounds; value++) {
        signal_await(release.signal, job, value);
        __atomic_store_n(&release.asked, value, __ATOMIC_RELEASE);
        for (uint32_t i = 0; i < chains; i++)
            job_chain(job, i);
        job_absorb(job, release.job.data);
        job_sync(job);
    }
    pthread_join(thread, NULL);
    finish(release.signal, job);
}

void observers_kernel_waits_for_other_thread(void)
{
    wait_for_thread(STEPS / 4, 1, 0);
}

/* The launches behind the waiting kernel are more than the driver's queue takes. */
void observers_blocked_submission(void)
{
    wait_for_thread(3, 300, 30000);
}

/* A sequence turns hot while a kernel spins. Building its graph then would wait for that kernel. */
void observers_kernel_waits_while_sequence_warms(void)
{
    struct job waiter = job_create();
    struct job worker = job_sibling(waiter, CU_STREAM_NON_BLOCKING, 1);
    struct signal signal = signal_create(waiter);
    signal_await(signal, waiter, 1);
    job_repeat(worker);
    signal_set(signal, worker, 1);
    job_sync(waiter);
    job_repeat(worker);
    finish(signal, worker);
}

static double elapsed_us(CUevent start, CUevent end)
{
    float milliseconds;
    CHECK(cuEventElapsedTime(&milliseconds, start, end));
    return milliseconds * 1000.0;
}

/* A timed region lasts as long as the kernel in it, and no longer than the host saw it take. */
void observers_event_timing(void)
{
    enum {
        DELAY_US = 200,
        RESOLUTION_US = 40
    };
    struct job job = job_create();
    CUfunction delay = job_kernel(job, "delay");
    CUevent start = new_event(CU_EVENT_DEFAULT);
    CUevent end = new_event(CU_EVENT_DEFAULT);
    FOR_STEPS (job, step) {
        job_chain(job, step);
        uint64_t began = clock_now_ns();
        CHECK(cuEventRecord(start, job.stream));
        job_chain(job, 1);
        LAUNCH(job, delay, U32(DELAY_US));
        CHECK(cuEventRecord(end, job.stream));
        CHECK(cuEventSynchronize(end));
        double on_host = (double)(clock_now_ns() - began) / 1000;
        EXPECT(elapsed_us(start, end) > DELAY_US - RESOLUTION_US);
        EXPECT(elapsed_us(start, end) < on_host + RESOLUTION_US);
    }
    job_print(job);
}

/* Each length of step is due for a graph while a timer runs, and has to wait until it is read. */
void observers_no_build_while_timed(void)
{
    struct job job = job_create();
    CUevent start = new_event(CU_EVENT_DEFAULT);
    for (uint32_t step = 0; step < 16; step++) {
        CHECK(cuEventRecord(start, job.stream));
        for (uint32_t chain = 0; chain <= step / 4; chain++)
            job_chain(job, step);
        job_sync(job);
    }
    EXPECT(elapsed_us(start, start) == 0);
    job_repeat(job);
    job_print(job);
}

/* An event that measures nothing must not hold builds back, however many others do measure. */
void observers_untimed_among_timers(void)
{
    enum {
        UNTIMED = 8,
        TIMERS = 20000
    };
    struct job job = job_create();
    CUevent untimed[UNTIMED];
    for (int i = 0; i < UNTIMED; i++)
        untimed[i] = new_event(CU_EVENT_DISABLE_TIMING);
    for (int i = 0; i < TIMERS; i++)
        new_event(CU_EVENT_DEFAULT);
    FOR_STEPS (job, step) {
        for (int i = 0; i < UNTIMED; i++)
            CHECK(cuEventRecord(untimed[i], job.stream));
        job_chain(job, step);
    }
    job_print(job);
}

/* A thread that spun through the sleep would use far more than a tenth of it. */
void observers_idle(void)
{
    enum {
        SLEEP_US = 300000
    };
    struct job job = job_create();
    job_repeat(job);
    job_chain(job, 1);
    usleep(SLEEP_US / 6);
    clock_t before = clock();
    usleep(SLEEP_US);
    EXPECT((clock() - before) * 1000000 / CLOCKS_PER_SEC < SLEEP_US / 10);
    job_print(job);
}

/* Under a sanitizer the work itself can fill a core, so only a second one shows spinning. */
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define SPINNING_CORES 1.7
#else
#define SPINNING_CORES 0.7
#endif

/* Whether the process has used most of a core since then. */
static bool has_spun(clock_t cpu_before, uint64_t began_ns)
{
    double cpu_seconds = (double)(clock() - cpu_before) / CLOCKS_PER_SEC;
    return cpu_seconds > SPINNING_CORES * 1e-9 * (double)(clock_now_ns() - began_ns);
}

/* The gaps are too short for a polling thread to rest in, so it would take a whole core. */
static bool spins_between_chains(bool syncs)
{
    struct job job = job_create();
    job_repeat(job);
    clock_t before = clock();
    uint64_t began = clock_now_ns();
    for (uint32_t step = 0; step < 2 * STEPS; step++) {
        job_chain(job, step);
        usleep(1000);
        if (syncs)
            job_sync(job);
    }
    bool spins = has_spun(before, began);
    job_print(job);
    return spins;
}

void observers_napping_thread(void)
{
    EXPECT(!spins_between_chains(true));
}

/* Only launches that go one by one are polled for in a stretch as long as a training step. */
static bool goes_one_by_one(void)
{
    const char *mode = getenv("CGSHIM_MODE");
    return mode && strcmp(mode, "direct") == 0;
}

void observers_lasting_stretch(void)
{
    EXPECT(!spins_between_chains(false) || goes_one_by_one());
}

static void *launch_half_a_step(void *argument)
{
    const struct job *job = argument;
    CHECK(cuCtxSetCurrent(job->context));
    for (uint32_t chain = 0; chain < 4; chain++) {
        job_chain(*job, chain);
        usleep(1000);
    }
    return NULL;
}

/* From one thread, a stretch this short would be polled for. */
void observers_threads_take_turns(void)
{
    struct job job = job_create();
    job_repeat(job);
    clock_t before = clock();
    uint64_t began = clock_now_ns();
    for (uint32_t step = 0; step < STEPS / 4; job_sync(job), step++) {
        launch_half_a_step(&job);
        pthread_join(start_thread(launch_half_a_step, &job), NULL);
    }
    EXPECT(!has_spun(before, began) || goes_one_by_one());
    job_print(job);
}

/* Under lazy loading, finding a kernel may wait for the GPU, so nothing may stay held behind it. */
void observers_kernel_loaded_late(void)
{
    struct job job = job_create();
    job_repeat(job);
    job_chain(job, 1);
    CHECK(job_try(job, job_kernel(job, "fill"), STIR_ARGS(job, 2)));
    job_chain(job, 3);
    job_kernel(job, "stir_dependent");
    job_print(job);
}

/* Graphs fall due while the stream is busy, so they are built after a sync. */
void observers_idle_after_sync(void)
{
    struct job job = job_create();
    job.stream = new_stream(CU_STREAM_DEFAULT);
    CUfunction delay = job_kernel(job, "delay");
    unsigned busy = 0;
    for (uint32_t step = 0; step < STEPS; step++) {
        LAUNCH(job, delay, U32(2000));
        CHECK(cuStreamWriteValue32(job.stream, job.data, step, 0));
        for (uint32_t chain = 0; chain <= step / 40; chain++)
            job_chain(job, step);
        CHECK(step % 2 ? cuStreamSynchronize(job.stream) : cuCtxSynchronize());
        busy += cuStreamQuery(job.stream) != CUDA_SUCCESS;
        busy += cuStreamQuery(CU_STREAM_LEGACY) != CUDA_SUCCESS;
    }
    printf("busy after a sync: %u\n", busy);
    job_print(job);
}

/* Three times over, launches enough to complete a batch and sees it start. A thread that only looks
 * for work between naps of 450 us cannot do that in under two naps, however the machine is loaded.
 */
static bool starts_between_naps(struct job job, struct signal signal, uint32_t *value)
{
    enum {
        GROUP = 40,
        PAUSE_US = 80,
        LIMIT_NS = 880000
    };
    uint64_t end = clock_now_ns() + LIMIT_NS;
    for (int group = 0; group < 3; group++) {
        uint32_t before = *value;
        if (group > 0)
            usleep(PAUSE_US);
        for (int i = 0; i < GROUP; i++)
            signal_set(signal, job, ++*value);
        while (__atomic_load_n(signal.flag, __ATOMIC_ACQUIRE) <= before && clock_now_ns() < end)
            usleep(10);
    }
    return clock_now_ns() < end;
}

/* Only `auto` cuts the start of a stretch short, and a sanitizer slows it all beyond a nap. */
static bool can_time_first_batches(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return false;
#else
    const char *mode = getenv("CGSHIM_MODE");
    return mode && strcmp(mode, "auto") == 0;
#endif
}

/* The GPU is idle at the start of a stretch, so the first batches must not wait for a nap to end.
 */
void observers_first_batches_start_at_once(void)
{
    enum {
        ENOUGH = 20
    };
    struct job job = job_create();
    struct signal signal = signal_create(job);
    uint32_t value = 0;
    unsigned prompt = 0;
    prctl(PR_SET_TIMERSLACK, 1000);
    for (uint32_t step = 0; step < 3 * STEPS; job_sync(job), step++) {
        prompt += starts_between_naps(job, signal, &value);
        /* A stretch that is over sooner may be sent by its caller. */
        if (can_time_first_batches())
            usleep(3000);
    }
    EXPECT(prompt >= ENOUGH || !can_time_first_batches());
    job_print(job);
}
