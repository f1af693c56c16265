#include "tests/programs/team.h"

void team_add(struct team *team, struct job job)
{
    EXPECT(team->size < LARGEST_TEAM);
    team->members[team->size] = (struct member){team, job, team->size};
    team->size++;
}

static void *run_member(void *argument)
{
    const struct member *member = argument;
    CHECK(cuCtxSetCurrent(member->job.context));
    team_meet(member);
    member->team->run(member);
    return NULL;
}

void team_run(struct team *team, void (*run)(const struct member *))
{
    const uint32_t size = team->size;
    pthread_t threads[LARGEST_TEAM];
    team->run = run;
    EXPECT(pthread_barrier_init(&team->barrier, NULL, size) == 0);
    for (uint32_t i = 0; i < size; i++)
        threads[i] = start_thread(run_member, &team->members[i]);
    for (uint32_t i = 0; i < size; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&team->barrier);
}

void team_meet(const struct member *member)
{
    pthread_barrier_wait(&member->team->barrier);
}

void team_print(const struct team *team)
{
    for (uint32_t i = 0; i < team->size; i++)
        job_print(team->members[i].job);
}
