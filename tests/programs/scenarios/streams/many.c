/* More streams than the library has queues. Its threads and memory must not grow with them. */
#include <glob.h>

#include "tests/programs/scenarios.h"
#include "tests/programs/team.h"

enum {
    MOST_WORKERS = 16,
    MOST_GROWTH_MB = 64, /* 16 for the rings, 16 for graphs, and the rest for the driver */
};

static void read_line(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, size, file))
        *line = '\0';
    if (file)
        fclose(file);
}

/* By name, since the simulated driver has a thread for each stream. Those may end meanwhile. */
static unsigned count_workers(void)
{
    glob_t tasks;
    unsigned count = 0;
    EXPECT(glob("/proc/self/task/*/comm", 0, NULL, &tasks) == 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char name[32];
        read_line(tasks.gl_pathv[i], name, sizeof name);
        count += strcmp(name, "cgshim\n") == 0;
    }
    globfree(&tasks);
    return count;
}

static long resident_mb(void)
{
    char line[256];
    read_line("/proc/self/statm", line, sizeof line);
    const char *second_field = line + strcspn(line, " ");
    long pages = strtol(second_field, NULL, 10);
    EXPECT(pages > 0);
    return pages * sysconf(_SC_PAGESIZE) >> 20;
}

/* A sanitizer keeps freed memory, and much for every thread. */
static bool can_measure_memory(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return false;
#else
    return true;
#endif
}

static void expect_bounded(long before_mb)
{
    EXPECT(count_workers() <= MOST_WORKERS);
    EXPECT(resident_mb() - before_mb <= MOST_GROWTH_MB || !can_measure_memory());
}

static void launch_few(struct job job, uint32_t salt)
{
    for (uint32_t i = 0; i < 3; i++)
        CHECK(job_try(job, i ? job.stir : job.twist, STIR_ARGS(job, salt + i)));
}

void streams_thousand_in_turn(void)
{
    enum {
        STREAMS = 1000,
        ROUNDS = 6
    };
    static struct job jobs[STREAMS];
    struct job job = job_create();
    CUdeviceptr buffers;
    job_repeat(job);
    CHECK(cuMemAlloc(&buffers, (size_t)STREAMS * BYTES));
    CUfunction fill = job_kernel(job, "fill");
    for (uint32_t i = 0; i < STREAMS; i++) {
        CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
        jobs[i] = job_with(job_on(job, stream), buffers + (size_t)i * BYTES);
        CHECK(job_try(jobs[i], fill, STIR_ARGS(jobs[i], i)));
    }
    CHECK(cuCtxSynchronize());

    long before_mb = resident_mb();
    for (uint32_t round = 0; round < ROUNDS; round++) {
        for (uint32_t i = 0; i < STREAMS; i++)
            launch_few(jobs[i], round);
        CHECK(cuCtxSynchronize());
    }
    expect_bounded(before_mb);
    for (uint32_t i = 0; i < STREAMS; i++)
        job_absorb(job, jobs[i].data);
    job_print(job);
}

/* Each stream is destroyed with work held, and a later one may get its handle. */
void streams_one_for_each_request(void)
{
    enum {
        REQUESTS = 2000,
        IN_FLIGHT = 20
    };
    struct job job = job_create();
    CUdeviceptr buffers[IN_FLIGHT];
    for (uint32_t i = 0; i < IN_FLIGHT; i++)
        buffers[i] = new_buffer(i);
    job_repeat(job);

    long before_mb = resident_mb();
    for (uint32_t done = 0; done < REQUESTS; done += IN_FLIGHT) {
        for (uint32_t i = 0; i < IN_FLIGHT; i++) {
            CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
            launch_few(job_with(job_on(job, stream), buffers[i]), done);
            CHECK(cuStreamDestroy(stream));
        }
        CHECK(cuCtxSynchronize());
    }
    expect_bounded(before_mb);
    for (uint32_t i = 0; i < IN_FLIGHT; i++)
        job_absorb(job, buffers[i]);
    job_print(job);
}

/* All have launched before any syncs, so some find no queue free. */
static void hold_together(const struct member *member)
{
    for (uint32_t step = 0; step < STEPS / 2; step++) {
        job_chain(member->job, step);
        team_meet(member);
        job_sync(member->job);
        team_meet(member);
    }
}

void streams_more_threads_than_queues(void)
{
    struct job job = job_create();
    struct team team = {0};
    for (uint32_t i = 0; i < LARGEST_TEAM; i++)
        team_add(&team, job_sibling(job, CU_STREAM_NON_BLOCKING, i));

    long before_mb = resident_mb();
    team_run(&team, hold_together);
    expect_bounded(before_mb);
    team_print(&team);
}
