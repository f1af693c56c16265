/* One rank of a job. It prints a line of its result, and of the cores that it takes for its own.
 * With WITH_MPI the ranks add up their buffers' hashes after every step, and go on from the sum. */
#include <inttypes.h>
#include <sched.h>

#include "tests/programs/program.h"
#include "util/cpus.h"
#include "util/ranks.h"

#ifdef WITH_MPI
#include <mpi.h>

static uint32_t join(void)
{
    int rank;

    EXPECT(MPI_Init(NULL, NULL) == MPI_SUCCESS);
    EXPECT(MPI_Comm_rank(MPI_COMM_WORLD, &rank) == MPI_SUCCESS);
    return (uint32_t)rank;
}

static uint32_t add_up(uint32_t own)
{
    uint32_t sum;

    EXPECT(MPI_Allreduce(&own, &sum, 1, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD) == MPI_SUCCESS);
    return sum;
}

static void leave(void)
{
    EXPECT(MPI_Finalize() == MPI_SUCCESS);
}
#else
static uint32_t join(void)
{
    return 0;
}

static uint32_t add_up(uint32_t own)
{
    return own;
}

static void leave(void)
{
}
#endif

int main(void)
{
    uint32_t rank = join();
    uint32_t hash = rank;
    struct job job = job_create();
    uint32_t words[WORDS];
    cpu_set_t mask;

    FOR_STEPS(job, step)
    {
        job_chain(job, hash);
        CHECK(cuMemcpyDtoHAsync(words, job.data, BYTES, job.stream));
        hash = add_up(hash_words(rank, words, WORDS));
    }
    EXPECT(sched_getaffinity(0, sizeof mask, &mask) == 0);
    printf("{\"pid\": %d, \"mpi_rank\": %u, \"hash\": %u, \"local_ranks\": %" PRIu64
           ", \"mask\": %d, \"cores\": %" PRIu64 ", \"has_spare\": %d}\n",
           getpid(), rank, hash, ranks_on_this_node().count, CPU_COUNT(&mask), cpus_of_this_rank(),
           cpus_can_spare(1));
    leave();
    return 0;
}
