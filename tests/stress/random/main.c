/* A random CUDA program, free of races, that prints the same whenever it has the same seed.
 *
 *     random_program SEED [trace]
 *
 * Seed 0 is a short tour of every action on one thread and in two contexts. Odd seeds are
 * steady: they keep to device memory and to calls that can be held, so that most is replayed. */
#include "tests/stress/random/script.h"

enum {
    MOST_ACTORS = 3,
    MOST_THREADS = MOST_ACTORS + 1,
    TOUR_STEPS = 16,
    EXIT_USAGE = 2
};

static struct {
    uint32_t actor_count, thread_count, steps;
    uint32_t steps_per_thread;  /* then each actor is handed to the next thread */
    uint32_t steps_per_meeting; /* of all threads */
    uint32_t steps_per_wait;
    bool take_turns;
    bool is_steady;
    struct actor actors[MOST_ACTORS];
    struct script scripts[MOST_ACTORS];
    pthread_barrier_t meeting;
} play = {
    .actor_count = 2,
    .thread_count = 1,
    .steps = TOUR_STEPS,
    .steps_per_thread = 1,
    .steps_per_meeting = 1,
    .steps_per_wait = 2,
};

static void invent_play(struct dice *dice)
{
    play.actor_count = PICK(dice, 1, 1, 2, MOST_ACTORS);
    play.thread_count = play.actor_count + below(dice, 2);
    play.steps = PICK(dice, 30, 40, 60);
    play.steps_per_meeting = PICK(dice, 1, 5, 10);
    play.steps_per_thread = play.steps_per_meeting * PICK(dice, 1, 3, 100);
    play.steps_per_wait = PICK(dice, 1, 1, 1, 4, 100);
    play.take_turns = one_in(dice, 2);
    if (play.is_steady)
        play.steps_per_wait = 1;
}

static void cast_actors(CUcontext primary, struct dice *dice, bool is_tour)
{
    for (uint32_t i = 0; i < play.actor_count; i++) {
        CUcontext context = primary;
        if (i > 0 && (is_tour || one_in(dice, 4)))
            CHECK(cuCtxCreate(&context, NULL, 0, 0));
        CHECK(cuCtxSetCurrent(context));
        actor_create(&play.actors[i], context, dice, play.is_steady);
        if (is_tour)
            (i == 0 ? script_tour : script_chain)(&play.scripts[i], dice);
        else
            script_invent(&play.scripts[i], dice, play.is_steady);
    }
}

static void play_scene(uint32_t index, uint32_t first_step)
{
    struct actor *actor = &play.actors[index];
    CHECK(cuCtxSetCurrent(actor->context));
    for (uint32_t step = first_step; step < first_step + play.steps_per_meeting; step++) {
        script_play(&play.scripts[index], actor, step);
        if ((step + 1) % play.steps_per_wait == 0)
            WAIT(actor, cuStreamSynchronize(actor->streams[actor->buffers[0].owner]));
    }
}

/* No CUDA call marks a meeting, so an actor changes hands with its work still held. */
static void *run_thread(void *number)
{
    for (uint32_t step = 0; step < play.steps; step += play.steps_per_meeting) {
        for (uint32_t i = 0; i < play.actor_count; i++) {
            if ((i + step / play.steps_per_thread) % play.thread_count == (uintptr_t)number)
                play_scene(i, step);
            if (play.take_turns || i + 1 == play.actor_count)
                pthread_barrier_wait(&play.meeting);
        }
    }
    return NULL;
}

static void run_threads(void)
{
    pthread_t threads[MOST_THREADS];
    uint32_t count = play.thread_count;
    EXPECT(pthread_barrier_init(&play.meeting, NULL, count) == 0);
    for (uintptr_t i = 1; i < count; i++)
        threads[i] = start_thread(run_thread, (void *)i);
    run_thread(NULL);
    for (uint32_t i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* Returns whether all went as expected. */
static bool print_outcome(void)
{
    uint32_t launches = 0;
    uint32_t surprises = 0;
    for (struct actor *actor = play.actors; actor < play.actors + play.actor_count; actor++) {
        CHECK(cuCtxSetCurrent(actor->context));
        actor_finish(actor);
        printf("digest: %08x\n", actor->digest);
        launches += actor->launches;
        surprises += actor->surprises;
    }
    printf("launches: %u\n", launches);
    return surprises == 0;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    struct dice dice = {argc > 1 ? strtoull(argv[1], &end, 10) : 0};
    bool is_tour = dice.state == 0;
    tracing = argc == 3 && strcmp(argv[2], "trace") == 0;
    if (argc != 2 + tracing || end == argv[1] || *end) {
        fputs("usage: random_program SEED [trace]\n", stderr);
        return EXIT_USAGE;
    }
    play.is_steady = dice.state % 2;
    if (!is_tour)
        invent_play(&dice);
    cast_actors(open_device(0), &dice, is_tour);
    run_threads();

    bool is_well = print_outcome();
    if (is_tour || one_in(&dice, 2))
        CHECK(cuDevicePrimaryCtxRelease(0));
    return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
