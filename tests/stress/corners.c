/* `corners NAME` runs one of these: sequences too rare for a random program to come upon. */
#include "tests/programs/program.h"

/* The kernel outlives its stream, and waits for a launch that comes after graphs are due. */
static void waiting_kernel_on_a_destroyed_stream(void)
{
    struct job job = job_create();
    struct job doomed = job_on(job, new_stream(CU_STREAM_NON_BLOCKING));
    uint32_t *flag = new_pinned(2);
    uint32_t *timed_out = flag + 1;
    CUfunction set_flag = job_kernel(job, "set_flag");
    job_chain(job, 0);
    LAUNCH(job, set_flag, &flag, U32(0));
    job_sync(job);

    LAUNCH(doomed, job_kernel(job, "await_flag"), &flag, U32(1), &timed_out);
    CHECK(cuStreamDestroy(doomed.stream));
    for (uint32_t step = 0; step < STEPS / 8; step++) {
        job_chain(job, step);
        job_sync(job);
    }
    LAUNCH(job, set_flag, &flag, U32(1));
    CHECK(cuCtxSynchronize());
    EXPECT(!*timed_out);
    job_repeat(job);
    job_print(job);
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

/* Under CGSHIM_REALIGN=copy the stream has a staging block, which goes with it. */
static void stream_destroyed_during_a_capture(void)
{
    struct job job = job_create();
    struct job doomed = job_on(job, new_stream(CU_STREAM_NON_BLOCKING));
    CUdeviceptr input = new_buffer(1);
    CUgraph graph;
    for (uint32_t word = 0; word < 2; word++)
        LAUNCH(doomed, job.absorb, &job.data, ADDRESS(input + word * sizeof word), U32(WORDS - 1));
    job_sync(doomed);

    CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuStreamDestroy(doomed.stream));
    job_chain(job, 0);
    CHECK(cuStreamEndCapture(job.stream, &graph));
    CHECK(cuGraphDestroy(graph));
    job_repeat(job);
    job_print(job);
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
