#include "util/ranks.h"

#include <stdlib.h>
#include <string.h>

#include "util/decimal.h"

/* Slurm lists every node's count: "4(x2),3" stands for 4, 4, 3. Gives 0 if `node` is not listed. */
static uint64_t count_in_list(const char *list, uint64_t node)
{
    while (list) {
        uint64_t count = decimal_take(&list);
        uint64_t repeats = strncmp(list, "(x", 2) == 0 ? decimal_read(list + 2) : 1;

        if (node < repeats)
            return count;
        node -= repeats;
        list = strchr(list, ',');
        if (list)
            list++;
    }
    return 0;
}

struct local_ranks ranks_on_this_node(void)
{
    static const char *const counts[] = {
        "LOCAL_WORLD_SIZE",           /* torchrun */
        "OMPI_COMM_WORLD_LOCAL_SIZE", /* Open MPI */
        "MPI_LOCALNRANKS",            /* MPICH and Intel MPI */
        "MV2_COMM_WORLD_LOCAL_SIZE",  /* MVAPICH2 */
        "MVP_COMM_WORLD_LOCAL_SIZE",  /* MVAPICH */
    };
    /* Not SLURM_TASKS_PER_NODE, which a batch script has even if it starts one process. */
    static const char list[] = "SLURM_STEP_TASKS_PER_NODE";
    uint64_t count;

    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        if ((count = decimal_read(getenv(counts[i]))))
            return (struct local_ranks){count, counts[i]};
    if ((count = count_in_list(getenv(list), decimal_read(getenv("SLURM_NODEID")))))
        return (struct local_ranks){count, list};
    return (struct local_ranks){1, NULL};
}
