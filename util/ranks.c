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

uint64_t ranks_on_this_node(void)
{
    /* The innermost launcher comes first: torchrun may run under MPI, and MPI under Slurm. */
    static const char *const counts[] = {
        "LOCAL_WORLD_SIZE",           /* torchrun */
        "OMPI_COMM_WORLD_LOCAL_SIZE", /* Open MPI */
        "MPI_LOCALNRANKS",            /* MPICH and Intel MPI */
        "MV2_COMM_WORLD_LOCAL_SIZE",  /* MVAPICH2 */
        "MVP_COMM_WORLD_LOCAL_SIZE",  /* MVAPICH */
    };
    static const char *const lists[] = {"SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"};
    uint64_t ranks = 0;

    for (size_t i = 0; !ranks && i < sizeof counts / sizeof *counts; i++)
        ranks = decimal_read(getenv(counts[i]));
    for (size_t i = 0; !ranks && i < sizeof lists / sizeof *lists; i++)
        ranks = count_in_list(getenv(lists[i]), decimal_read(getenv("SLURM_NODEID")));
    return ranks ? ranks : 1;
}
