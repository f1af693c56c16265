/* Pauses the library, if it is there, at the time and place that its argument names. */
#include <sys/wait.h>

#include "include/cgshim.h"
#include "tests/programs/team.h"

static void *resume_elsewhere(void *unused)
{
    cgshim_resume();
    return unused;
}

static void nested(struct job job)
{
    cgshim_resume();
    job_repeat(job);
    for (int i = 0; i < 100000; i++)
        cgshim_pause();
    for (int i = 1; i < 100000; i++)
        cgshim_resume();
    job_repeat(job);
    pthread_join(start_thread(resume_elsewhere, NULL), NULL);
    cgshim_resume();
    job_repeat(job);
}

/* main() has paused. */
static void before_cuda(struct job job)
{
    job_repeat(job);
    cgshim_resume();
    job_repeat(job);
    job_repeat(job);
}

/* No CUDA call follows the launch, and the deadline is far off, so only the pause can send it. */
static void sends(struct job job)
{
    uint32_t *flag = new_pinned(1);
    CUfunction set_flag = job_kernel(job, "set_flag");

    job_repeat(job);
    for (uint32_t round = 1; round <= 3; round++) {
        LAUNCH(job, set_flag, &flag, U32(round));
        cgshim_pause();
        spin_until(flag, round);
        cgshim_resume();
    }
    job_repeat(job);
}

static void pause_briefly(void *unused)
{
    (void)unused;
    cgshim_pause();
    cgshim_resume();
}

/* A host function may make no CUDA call, and runs while the next chain is being held. */
static void in_host_function(struct job job)
{
    FOR_STEPS(job, step)
    {
        CHECK(cuLaunchHostFunc(job.stream, pause_briefly, NULL));
        job_chain(job, step);
    }
    job_repeat(job);
    job_repeat(job);
}

/* The child has a copy of the held work, and no worker to send it. */
static void in_child(struct job job)
{
    int status;

    job_repeat(job);
    job_chain(job, 0);

    pid_t child = fork();

    if (child == 0) {
        pause_briefly(NULL);
        _exit(0);
    }
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    job_repeat(job);
}

static void launch_and_pause(const struct member *member)
{
    FOR_STEPS(member->job, step)
    {
        job_chain(member->job, step);
        if (step % 4 == member->index)
            pause_briefly(NULL);
    }
}

static void racing(struct job job)
{
    struct team team = {0};

    for (uint32_t i = 0; i < 4; i++)
        team_add(&team, job_sibling(job, CU_STREAM_NON_BLOCKING, i));
    team_run(&team, launch_and_pause);
    team_print(&team);
    job_repeat(job);
    job_repeat(job);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(struct job job);
    } cases[] = {
        {"nested", nested},     {"before_cuda", before_cuda},
        {"sends", sends},       {"in_host_function", in_host_function},
        {"in_child", in_child}, {"racing", racing},
    };

    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        if (cases[i].run == before_cuda)
            cgshim_pause();

        struct job job = job_create();

        cases[i].run(job);
        job_print(job);
        return 0;
    }
    return 2;
}
