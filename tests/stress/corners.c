/* `corners NAME` runs one of these: sequences too rare for a random program to come upon. */
#include "tests/programs/program.h"
#include "tests/programs/signalling.h"

/* Graphs fall due before the kernel is released, and must wait until after. */
static void release_late(struct signal signal, struct job job)
{
    for (uint32_t step = 0; step < STEPS / 8; step++) {
        job_chain(job, step);
        job_sync(job);
    }
    signal_set(signal, job, 1);
    CHECK(cuCtxSynchronize());
    EXPECT(!*signal.timed_out);
    job_repeat(job);
    job_print(job);
}

static struct job on_new_stream(struct job job)
{
    return job_on(job, new_stream(CU_STREAM_NON_BLOCKING));
}

static void destroy_during_capture(struct job job, CUstream stream)
{
    CUgraph graph;
    CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuStreamDestroy(stream));
    job_chain(job, 0);
    CHECK(cuStreamEndCapture(job.stream, &graph));
    CHECK(cuGraphDestroy(graph));
}

static void waiting_kernel_on_a_destroyed_stream(void)
{
    struct job job = job_create();
    struct job doomed = on_new_stream(job);
    struct signal signal = signal_create(job);
    signal_await(signal, doomed, 1);
    CHECK(cuStreamDestroy(doomed.stream));
    release_late(signal, job);
}

static void waiting_kernel_on_a_stream_destroyed_during_a_capture(void)
{
    struct job job = job_create();
    struct job doomed = on_new_stream(job);
    struct signal signal = signal_create(job);
    signal_await(signal, doomed, 1);
    destroy_during_capture(job, doomed.stream);
    release_late(signal, job);
}

/* Nothing can mark the end of the work that this stream had before its capture began. */
static void waiting_kernel_on_a_destroyed_stream_that_was_capturing(void)
{
    struct job job = job_create();
    struct job doomed = on_new_stream(job);
    struct signal signal = signal_create(job);
    signal_await(signal, doomed, 1);
    CHECK(cuStreamBeginCapture(doomed.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuStreamDestroy(doomed.stream));
    release_late(signal, job);
}

/* A library's kernel runs in its stream's context, whichever is current. */
static void stream_of_another_context_that_ends(void)
{
    struct job job = job_create();
    CUcontext other;
    CUlibrary library;
    CUkernel tick;
    CHECK(cuLibraryLoadData(&library, kernel_image(), NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&tick, library, "tick"));
    CHECK(cuCtxCreate(&other, NULL, 0, 0));
    struct job abroad = job_on(job, new_stream(CU_STREAM_NON_BLOCKING));
    CHECK(cuCtxSetCurrent(job.context));
    CHECK(job_try(abroad, (CUfunction)tick, NULL));
    job_sync(abroad);
    CHECK(cuCtxDestroy(other));
    job_repeat(job);
    job_print(job);
}

/* Under CGSHIM_REALIGN=copy the second launch needs a staging block the size of `input`. */
static void absorb_misaligned(struct job job, CUdeviceptr input)
{
    for (uint32_t word = 0; word < 2; word++)
        LAUNCH(job, job.absorb, &job.data, ADDRESS(input + word * sizeof word), U32(WORDS - 1));
}

static CUdeviceptr new_input(size_t bytes)
{
    CUdeviceptr input;
    CHECK(cuMemAlloc(&input, bytes));
    CHECK(cuMemsetD8(input, 7, bytes));
    CHECK(cuCtxSynchronize());
    return input;
}

static void staging_of_a_stream_destroyed_during_a_capture(void)
{
    struct job job = job_create();
    struct job doomed = on_new_stream(job);
    absorb_misaligned(doomed, new_input(BYTES));
    job_sync(doomed);
    destroy_during_capture(job, doomed.stream);
    job_repeat(job);
    job_print(job);
}

/* The block is outgrown, and its stream ends and comes back, while its copies have yet to run. */
static void staging_behind_a_waiting_kernel(void)
{
    struct job job = job_create();
    struct job doomed = job_with(on_new_stream(job), new_buffer(1));
    struct signal signal = signal_create(job);
    CUdeviceptr inputs[] = {new_input(BYTES), new_input((size_t)8 * BYTES), new_buffer(2)};
    job_absorb(job, inputs[2]);
    job_sync(job);
    signal_await(signal, doomed, 1);
    absorb_misaligned(doomed, inputs[0]);
    absorb_misaligned(doomed, inputs[1]);
    CHECK(cuStreamDestroy(doomed.stream));
    job = on_new_stream(job);
    absorb_misaligned(job, inputs[2]);
    release_late(signal, job);
    print_buffer("doomed", doomed.data);
}

/* A block for each stream would be more than the device has. */
static void staging_for_many_short_lived_streams(void)
{
    struct job job = job_create();
    CUdeviceptr input = new_input(1 << 20);
    for (uint32_t life = 0; life < 32; life++) {
        struct job doomed = on_new_stream(job);
        absorb_misaligned(doomed, input);
        CHECK(cuStreamDestroy(doomed.stream));
        CHECK(cuCtxSynchronize());
    }
    job_repeat(job);
    job_print(job);
}

/* With SIM_LINGER, the next two race a call whose work is done but which has yet to return. */
static void *destroy_context(void *context)
{
    CHECK(cuCtxDestroy(context));
    return NULL;
}

static void context_handle_reused_at_once(void)
{
    CUcontext first;
    CUcontext second;
    CUdevice device;
    CHECK(cuInit(0));
    CHECK(cuCtxCreate(&first, NULL, 0, 0));
    pthread_t thread = start_thread(destroy_context, first);
    while (cuCtxGetDevice_v2(&device, first) == CUDA_SUCCESS)
        usleep(100);
    CHECK(cuCtxCreate(&second, NULL, 0, 0));
    EXPECT(second == first);

    struct job job = job_create();
    struct signal signal = signal_create(job);
    signal_await(signal, on_new_stream(job), 1);
    pthread_join(thread, NULL);
    release_late(signal, job);
}

static void *release_primary(void *unused)
{
    CHECK(cuDevicePrimaryCtxRelease(0));
    return unused;
}

static void primary_context_retained_as_it_ends(void)
{
    unsigned flags;
    struct job job = job_create();
    job_chain(on_new_stream(job), 0);
    pthread_t thread = start_thread(release_primary, NULL);
    for (int active = 1; active; usleep(100))
        CHECK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    open_device(0);
    job = job_create();
    pthread_join(thread, NULL);
    job_repeat(job);
    job_print(job);
}

static void *launch_until_refused(void *argument)
{
    struct job *job = argument;
    CHECK(cuCtxSetCurrent(job->context));
    while (job_try(*job, job->stir, STIR_ARGS(*job, 1)) == CUDA_SUCCESS)
        continue;
    return NULL;
}

/* A watchdog gives up on a thread that is stuck behind a stream which never moves. */
static void exit_while_a_launch_is_blocked(void)
{
    static struct job job;
    job = job_create();
    job_repeat(job);
    job_print(job);
    CHECK(cuStreamWaitValue32(job.stream, (CUdeviceptr)new_pinned(1), 1, 0));
    pthread_detach(start_thread(launch_until_refused, &job));
    usleep(200000);
    exit(3);
}

int main(int argc, char **argv)
{
#define CORNER(name, ...)                           \
    if (argc == 2 && strcmp(argv[1], #name) == 0) { \
        name();                                     \
        return EXIT_SUCCESS;                        \
    }
#include "tests/stress/corners.def"
    fputs("usage: corners NAME, from corners.def\n", stderr);
    return 2;
}
