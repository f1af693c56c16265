/* Programs that exit while the driver's queue is full. */
#include <stdatomic.h>

#include "tests/programs/scenarios.h"
#include "tests/programs/signalling.h"

/* Far more than an exit takes, and far less than the stuck kernel does. */
#define EXIT_LIMIT_NS 2000000000ULL

static struct job job;
static uint64_t exit_began_ns;
static uint32_t last_kernel_ran;
static atomic_uint launches;
static unsigned launches_at_exit;

static void *launch_until_refused(void *unused)
{
    CHECK(cuCtxSetCurrent(job.context));
    while (job_try(job, job.stir, STIR_ARGS(job, 1)) == CUDA_SUCCESS)
        launches++;
    launches++;
    return unused;
}

/* As the CUDA runtime does, after the driver's own handler. Both calls fail at once. */
static void tear_down(void)
{
    cuModuleUnload(job.module);
    cuDevicePrimaryCtxRelease(0);
    puts(clock_now_ns() - exit_began_ns < EXIT_LIMIT_NS ? "in time" : "late");
}

static void start(void)
{
    atexit(tear_down);
    job = job_create();
}

/* A watchdog gives up on a thread that is launching behind a kernel which does not end. */
static void exit_when_blocked(void)
{
    struct signal signal = signal_create(job);
    job_repeat(job);
    job_print(job);
    signal_await(signal, job, 1);
    pthread_detach(start_thread(launch_until_refused, NULL));
    usleep(700000);
    exit_began_ns = clock_now_ns();
    launches_at_exit = launches;
    exit(3);
}

void exits_over_blocked_thread(void)
{
    start();
    exit_when_blocked();
}

/* A thread that ran on would call into the CUDA runtime while that is being destroyed. */
static void look_at_thread(void)
{
    usleep(50000);
    puts(launches == launches_at_exit ? "still blocked" : "it ran on");
}

void exits_leave_the_thread_blocked(void)
{
    atexit(look_at_thread);
    job = job_create();
    /* With graphs for its launches, the thread is stopped by cgshim and not by the driver. */
    for (uint32_t i = 1; i <= 6000; i++) {
        CHECK(job_try(job, job.stir, STIR_ARGS(job, 1)));
        if (i % 300 == 0)
            job_sync(job);
    }
    exit_when_blocked();
}

static CUlibrary unused_library;

static void unload_unused_library(void)
{
    CHECK(cuLibraryUnload(unused_library));
}

/* This handler comes before any that was registered as CUDA started. */
void exits_with_early_teardown(void)
{
    start();
    CHECK(cuLibraryLoadData(&unused_library, kernel_image(), NULL, NULL, 0, NULL, NULL, 0));
    atexit(unload_unused_library);
    exit_when_blocked();
}

static void print_last_kernel(void)
{
    printf("last kernel ran: %u\n", last_kernel_ran);
}

/* The simulator finishes at exit what it has been given, so the handler sees what was sent. */
void exits_behind_slow_kernels(void)
{
    atexit(print_last_kernel);
    job = job_create();
    CUfunction delay = job_kernel(job, "delay");
    struct signal signal = signal_create(job);
    CHECK(
        cuMemHostRegister(&last_kernel_ran, sizeof last_kernel_ran, CU_MEMHOSTREGISTER_DEVICEMAP));
    signal.flag = &last_kernel_ran;
    LAUNCH(job, delay, U32(0));
    job_repeat(job);
    for (int i = 0; i < 3; i++)
        LAUNCH(job, delay, U32(300000));
    job_chain(job, 0);
    signal_set(signal, job, 1);
}
