/* `pool_program pool/NAME`: programs whose own pool reports through cgshim.h. They also run without
 * the library. tests/behaviour/check_findings.c says what is expected of each. */
#include <dlfcn.h>
#include <time.h>
#include <unistd.h>

#include "include/cgshim.h"
#include "tests/programs/program.h"

enum {
    SLOTS = 64,
    REPLAYS = 3,
    THREADS = 4,
    LARGE_GRAPH = 2000,
    WORDS_ON_STACK = 2048,
    DEADLOCK_S = 10,
};

static struct job job;
static CUdeviceptr arena;

/* The caller picks the slot, and so decides what is reused. */
static CUdeviceptr take(uint64_t slot, unsigned flags)
{
    cgshim_block_allocated((void *)(arena + slot * BYTES), BYTES, flags);
    return arena + slot * BYTES;
}

static void give_back(CUdeviceptr block)
{
    cgshim_block_freed((void *)block);
}

static void begin_capture(void)
{
    CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraphExec end_capture(void)
{
    CUgraph graph;
    CUgraphExec exec;
    CHECK(cuStreamEndCapture(job.stream, &graph));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

static void replay(CUgraphExec exec)
{
    CUresult result = CUDA_SUCCESS;
    for (int i = 0; i < REPLAYS; i++)
        result = cuGraphLaunch(exec, job.stream); /* replayed */
    job_sync(job);
    show("after", result);
}

static void freed(void)
{
    CUdeviceptr input = take(1, 0); /* allocated */
    begin_capture();
    job_absorb(job, input); /* captured */
    job_absorb(job, input + sizeof(uint32_t));
    CUgraphExec exec = end_capture();
    give_back(take(2, 0));
    CHECK(cuGraphLaunch(exec, job.stream));
    give_back(input); /* freed */
    replay(exec);
}

/* By the end of the capture, the input's address belongs to a tensor that stays. */
static void reused_in_capture(void)
{
    CUdeviceptr input = take(1, 0);
    begin_capture();
    job_absorb(job, input);
    give_back(input);
    job_absorb(job, take(1, 0));
    replay(end_capture());
}

static CUgraphExec capture_temporary(unsigned flags)
{
    begin_capture();
    CUdeviceptr temporary = take(1, flags);
    job_absorb(job, temporary);
    give_back(temporary);
    return end_capture();
}

static void temporary_in_graph_pool(void)
{
    replay(capture_temporary(CGSHIM_BLOCK_GRAPH_POOL));
}

static void temporary_given_away(void)
{
    CUgraphExec exec = capture_temporary(0);
    replay(exec);
    take(1, 0);
    replay(exec);
}

__attribute__((noinline)) static void leave_on_stack(CUdeviceptr address)
{
    volatile CUdeviceptr words[WORDS_ON_STACK];
    for (int i = 0; i < WORDS_ON_STACK; i++)
        words[i] = address;
    (void)words;
}

/* The struct lies deep in the stack, and its `input` is never set. */
__attribute__((noinline)) static void launch_half_filled(CUfunction kernel)
{
    struct {
        struct padded argument;
        CUdeviceptr above[WORDS_ON_STACK / 2];
    } deep;
    deep.argument.data = (uint32_t *)job.data;
    deep.argument.count = WORDS;
    LAUNCH(job, kernel, &job.data, &deep.argument);
}

static void leftover(void)
{
    CUfunction kernel = job_kernel(job, "absorb_twice");
    CUdeviceptr warm_up = take(1, 0);
    leave_on_stack(warm_up);
    begin_capture();
    launch_half_filled(kernel);
    CUgraphExec exec = end_capture();
    give_back(warm_up);
    replay(exec);
}

static void *launch_over_leftover(void *address)
{
    CHECK(cuCtxSetCurrent(job.context));
    CUfunction kernel = job_kernel(job, "absorb_twice");
    leave_on_stack((CUdeviceptr)address);
    launch_half_filled(kernel);
    return NULL;
}

static void leftover_on_other_thread(void)
{
    CUdeviceptr warm_up = take(1, 0);
    begin_capture();
    pthread_join(start_thread(launch_over_leftover, (void *)warm_up), NULL);
    CUgraphExec exec = end_capture();
    give_back(warm_up);
    replay(exec);
}

static void *churn(void *first_slot)
{
    for (uint64_t i = 0; i < 20000; i++)
        give_back(take((uintptr_t)first_slot + i % 8, 0));
    return NULL;
}

static void threads(void)
{
    pthread_t others[THREADS];
    CUdeviceptr input = take(1, 0);
    for (uintptr_t i = 0; i < THREADS; i++)
        others[i] = start_thread(churn, (void *)(8 * (i + 1)));
    begin_capture();
    job_absorb(job, input);
    CUgraphExec exec = end_capture();
    for (int i = 0; i < 200; i++)
        CHECK(cuGraphLaunch(exec, job.stream));
    for (int i = 0; i < THREADS; i++)
        pthread_join(others[i], NULL);
    give_back(input);
    replay(exec);
}

static uint64_t thread_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The stream does not exist, so the time is the audit's and none of it the driver's. */
static uint64_t fastest_check_ns(int nodes, CUstream destroyed)
{
    uint64_t fastest = UINT64_MAX;
    begin_capture();
    for (int i = 0; i < nodes; i++)
        job_absorb(job, arena);
    CUgraphExec exec = end_capture();
    for (int i = 0; i < 200; i++) {
        give_back(take(1, 0));
        uint64_t began = thread_time_ns();
        EXPECT(cuGraphLaunch(exec, destroyed) != CUDA_SUCCESS);
        uint64_t time = thread_time_ns() - began;
        fastest = time < fastest ? time : fastest;
    }
    return fastest;
}

static void steady_replay(void)
{
    CUstream destroyed = new_stream(CU_STREAM_NON_BLOCKING);
    CHECK(cuStreamDestroy(destroyed));
    take(0, 0);
    EXPECT(fastest_check_ns(LARGE_GRAPH, destroyed) < 10 * fastest_check_ns(1, destroyed));
    puts("no slower");
}

/* Both arguments lose their alignment: one in a block, and one elsewhere in the same arena. */
static void block_and_arena(void)
{
    CUdeviceptr block = take(0, 0);
    CHECK(cuMemsetD32Async(arena, 1, (size_t)SLOTS * WORDS, job.stream));
    for (CUdeviceptr shift = 0; shift <= sizeof(uint32_t); shift += sizeof(uint32_t))
        LAUNCH(job, job.absorb, ADDRESS(block + shift), ADDRESS(block + 4UL * BYTES + shift),
               U32(WORDS / 2));
    print_buffer("block", block);
}

static void plugin(void)
{
    alarm(DEADLOCK_S);
    EXPECT(dlopen(getenv("PLUGIN"), RTLD_NOW) != NULL);
}

static void version(void)
{
    cgshim_pause();
    cgshim_resume();
    printf("version %u\n", cgshim_get_api()->version);
}

int main(int argc, char **argv)
{
#define PROGRAM(name)       \
    {                       \
        "pool/" #name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {
        PROGRAM(freed),
        PROGRAM(reused_in_capture),
        PROGRAM(temporary_in_graph_pool),
        PROGRAM(temporary_given_away),
        PROGRAM(leftover),
        PROGRAM(leftover_on_other_thread),
        PROGRAM(threads),
        PROGRAM(steady_replay),
        PROGRAM(block_and_arena),
        PROGRAM(plugin),
        PROGRAM(version),
    };

    /* A pool may report before CUDA has started, and blocks that it never handed out. */
    give_back(take(1, 0));
    job = job_create();
    give_back(BYTES);
    CHECK(cuMemAlloc(&arena, (size_t)SLOTS * BYTES));
    for (size_t i = 0; argc == 2 && i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) == 0) {
            programs[i].run();
            return EXIT_SUCCESS;
        }
    }
    fputs("usage: pool_program pool/NAME\n", stderr);
    return 2;
}
