/* The rank, and the count of local ranks, as each launcher gives them. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "shim/report/file_pattern.h"
#include "util/ranks.h"

static void clear_environment(void)
{
    clearenv();
}

TestSuite(ranks, .init = clear_environment);

static uint64_t ranks_with(const char *variable, const char *value)
{
    setenv(variable, value, 1);
    return ranks_on_this_node().count;
}

Test(ranks, are_one_with_no_launcher_or_a_bad_value)
{
    cr_expect_eq(ranks_on_this_node().count, 1);
    cr_expect_null(ranks_on_this_node().variable);
    cr_expect_eq(ranks_with("LOCAL_WORLD_SIZE", "many"), 1);
    cr_expect_eq(ranks_with("SLURM_STEP_TASKS_PER_NODE", "(x,,(x"), 1);
}

Test(ranks, are_one_in_a_batch_script_that_does_not_use_srun)
{
    cr_expect_eq(ranks_with("SLURM_TASKS_PER_NODE", "9"), 1);
}

Test(ranks, come_from_the_innermost_launcher)
{
    cr_expect_eq(ranks_with("SLURM_STEP_TASKS_PER_NODE", "8"), 8);
    cr_expect_eq(ranks_with("MVP_COMM_WORLD_LOCAL_SIZE", "7"), 7);
    cr_expect_eq(ranks_with("MV2_COMM_WORLD_LOCAL_SIZE", "6"), 6);
    cr_expect_eq(ranks_with("MPI_LOCALNRANKS", "5"), 5);
    cr_expect_eq(ranks_with("OMPI_COMM_WORLD_LOCAL_SIZE", "4"), 4);
    cr_expect_eq(ranks_with("LOCAL_WORLD_SIZE", "3"), 3);
    cr_expect_str_eq(ranks_on_this_node().variable, "LOCAL_WORLD_SIZE");
}

Test(ranks, under_slurm_are_those_of_this_node)
{
    setenv("SLURM_STEP_TASKS_PER_NODE", "4(x2),3,16(x10)", 1);
    cr_expect_eq(ranks_with("SLURM_NODEID", "1"), 4);
    cr_expect_eq(ranks_with("SLURM_NODEID", "2"), 3);
    cr_expect_eq(ranks_with("SLURM_NODEID", "12"), 16);
    cr_expect_eq(ranks_with("SLURM_NODEID", "13"), 1);
}

static const char *file_name_with(const char *variable, const char *value)
{
    static char name[16];

    setenv(variable, value, 1);
    cr_assert(file_pattern_expand("r%r.json", &(struct pattern_values){.variable = getenv}, name,
                                  sizeof name));
    return name;
}

Test(ranks, in_a_file_name_is_the_innermost_launchers_or_none)
{
    cr_expect_str_eq(file_name_with("RANK", ""), "rnone.json");
    cr_expect_str_eq(file_name_with("SLURM_PROCID", "5"), "r5.json");
    cr_expect_str_eq(file_name_with("PMI_RANK", "4"), "r4.json");
    cr_expect_str_eq(file_name_with("PMIX_RANK", "3"), "r3.json");
    cr_expect_str_eq(file_name_with("OMPI_COMM_WORLD_RANK", "2"), "r2.json");
    cr_expect_str_eq(file_name_with("RANK", "11"), "r11.json");
}
