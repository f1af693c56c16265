/* The process's place in a job, as its launcher tells. Where launchers nest, the innermost counts:
 * torchrun may run under MPI, and MPI under Slurm. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct local_ranks {
    uint64_t count;       /* at least 1 */
    const char *variable; /* that gave the count, or NULL if no launcher did */
};

struct local_ranks ranks_on_this_node(void);

/* The rank in the whole job, or "" with no launcher. `look_up` is getenv, or works like it. */
static inline const char *ranks_own(char *(*look_up)(const char *name))
{
    static const char *const names[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    const char *rank;

    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if ((rank = look_up(names[i])) && *rank)
            return rank;
    return "";
}
