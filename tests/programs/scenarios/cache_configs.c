/* A kernel's cache configuration changes while its launches are held. On the simulator,
 * stir_by_shape's result depends on the one that it runs with. */
#include "tests/programs/scenarios.h"
#include "tests/programs/team.h"

enum {
    STEPS_PER_CHANGE = STEPS / 4
};

static void set_of_function(CUfunction function, CUfunc_cache config)
{
    CHECK(cuFuncSetCacheConfig(function, config));
}

static void set_of_kernel(CUfunction kernel, CUfunc_cache config)
{
    CHECK(cuKernelSetCacheConfig((CUkernel)kernel, config, 0));
}

static void launch_chain(struct job job, CUfunction function)
{
    launch_shaped_chain(job, function, job_config(job, NULL, 0));
}

/* It is set in every step, mostly to the value that it has. */
static CUfunc_cache config_at(uint32_t step)
{
    return (CUfunc_cache)(step / STEPS_PER_CHANGE);
}

static void change_now_and_then(struct job job, CUfunction function,
                                void (*set)(CUfunction, CUfunc_cache))
{
    FOR_STEPS (job, step) {
        launch_chain(job, function);
        set(function, config_at(step));
        launch_chain(job, function);
    }
    job_print(job);
}

void cache_configs_of_function(void)
{
    struct job job = job_create();
    change_now_and_then(job, job_kernel(job, "stir_by_shape"), set_of_function);
}

void cache_configs_of_kernel(void)
{
    struct job job = job_create();
    change_now_and_then(job, (CUfunction)new_library_kernel("stir_by_shape"), set_of_kernel);
}

static void launch_round_change(const struct member *member)
{
    CUfunction function = job_kernel(member->job, "stir_by_shape");
    FOR_STEPS (member->job, step) {
        if (member->index > 0)
            launch_chain(member->job, function);
        team_meet(member);
        if (member->index == 0)
            set_of_function(function, config_at(step));
        team_meet(member);
        if (member->index > 0)
            launch_chain(member->job, function);
    }
}

/* The thread that changes it holds no launch of the kernel itself. */
void cache_configs_changed_by_other_thread(void)
{
    struct job job = job_create();
    struct team team = {0};
    for (uint32_t i = 0; i < 3; i++)
        team_add(&team, job_sibling(job, CU_STREAM_NON_BLOCKING, i));
    team_run(&team, launch_round_change);
    team_print(&team);
}
