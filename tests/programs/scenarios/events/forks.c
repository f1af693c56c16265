/* Streams that are forked from another's work, and mostly joined again. */
#include "tests/programs/scenarios.h"
#include "tests/programs/signalling.h"
#include "tests/programs/team.h"

enum {
    SIDES = 3,
    MANY_SIDES = 12,
    LAYERS = 24,
    ROUNDS = 40,
    MODELS = 16,
    STEPS_PER_MODEL = 12
};

struct model {
    struct job origin;
    struct job sides[MANY_SIDES];
    CUevent fork, joins[MANY_SIDES];
    uint32_t side_count;
};

static struct model model_create(struct job origin, uint32_t side_count, unsigned stream_flags,
                                 unsigned event_flags)
{
    struct model model = {
        .origin = origin, .fork = new_event(event_flags), .side_count = side_count};
    for (uint32_t i = 0; i < side_count; i++) {
        model.sides[i] = job_sibling(origin, stream_flags, i + 1);
        model.joins[i] = new_event(event_flags);
    }
    return model;
}

static struct model usual_model(uint32_t side_count)
{
    return model_create(job_create(), side_count, CU_STREAM_NON_BLOCKING, CU_EVENT_DISABLE_TIMING);
}

static void stir(struct job job, uint32_t salt)
{
    CHECK(job_try(job, job.stir, STIR_ARGS(job, salt)));
}

static void fork_all(const struct model *model)
{
    CHECK(cuEventRecord(model->fork, model->origin.stream));
    for (uint32_t i = 0; i < model->side_count; i++)
        CHECK(cuStreamWaitEvent(model->sides[i].stream, model->fork, 0));
}

static void join_all(const struct model *model)
{
    for (uint32_t i = 0; i < model->side_count; i++)
        job_follow(model->origin, model->sides[i], model->joins[i]);
}

/* Every side reads the origin's buffer, which then takes in theirs. So each edge counts. */
static void layer(const struct model *model, uint32_t salt)
{
    stir(model->origin, salt);
    fork_all(model);
    for (uint32_t i = 0; i < model->side_count; i++)
        job_absorb(model->sides[i], model->origin.data);
    join_all(model);
    for (uint32_t i = 0; i < model->side_count; i++)
        job_absorb(model->origin, model->sides[i].data);
}

static void run_layers(struct model model, uint32_t steps)
{
    for (uint32_t step = 0; step < steps; job_sync(model.origin), step++)
        for (uint32_t i = 0; i < LAYERS; i++)
            layer(&model, step + i);
    job_print(model.origin);
}

void forks_in_each_layer(void)
{
    run_layers(usual_model(SIDES), ROUNDS);
}

void forks_from_legacy_stream(void)
{
    run_layers(model_create(job_on(job_create(), NULL), SIDES, CU_STREAM_NON_BLOCKING,
                            CU_EVENT_DISABLE_TIMING),
               ROUNDS);
}

void forks_with_default_flags(void)
{
    struct job job = job_create();
    struct model model = model_create(job_on(job, new_stream(CU_STREAM_DEFAULT)), SIDES,
                                      CU_STREAM_DEFAULT, CU_EVENT_DEFAULT);
    layer(&model, 0);
    job_sync(model.origin);
    outlast_timed_region();
    run_layers(model, ROUNDS);
}

void forks_more_sides_than_slots(void)
{
    run_layers(usual_model(MANY_SIDES), ROUNDS / 4);
}

/* As PyTorch's wait_stream() does. */
static void follow_by_new_event(struct job waiting, struct job awaited)
{
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    job_follow(waiting, awaited, event);
    CHECK(cuEventDestroy(event));
}

void forks_with_new_events(void)
{
    struct job origin = job_create();
    struct job side = job_sibling(origin, CU_STREAM_NON_BLOCKING, 1);
    for (uint32_t step = 0; step < ROUNDS; job_sync(origin), step++) {
        for (uint32_t i = 0; i < 2 * LAYERS; i++) {
            follow_by_new_event(side, origin);
            job_absorb(side, origin.data);
            follow_by_new_event(origin, side);
            job_absorb(origin, side.data);
        }
    }
    job_print(origin);
}

/* Graphs go with their streams, so each model's are built anew, and launched straight after. On a
 * GPU it takes many first launches to show a race with the build. */
void forks_new_streams_again_and_again(void)
{
    struct job job = job_create();
    for (uint32_t i = 0; i < MODELS; i++) {
        struct model model = model_create(job_on(job, new_stream(CU_STREAM_NON_BLOCKING)), SIDES,
                                          CU_STREAM_NON_BLOCKING, CU_EVENT_DISABLE_TIMING);
        run_layers(model, STEPS_PER_MODEL);
        CHECK(cuStreamDestroy(model.origin.stream));
        for (uint32_t side = 0; side < SIDES; side++)
            CHECK(cuStreamDestroy(model.sides[side].stream));
    }
}

/* The inner side is forked from the outer one, and joined only through it. */
void forks_nested(void)
{
    struct model model = usual_model(2);
    struct job origin = model.origin;
    struct job outer = model.sides[0];
    struct job inner = model.sides[1];
    for (uint32_t step = 0; step < ROUNDS; job_sync(origin), step++) {
        for (uint32_t i = 0; i < LAYERS; i++) {
            follow_by_new_event(outer, origin);
            job_absorb(outer, origin.data);
            follow_by_new_event(inner, outer);
            job_absorb(inner, outer.data);
            follow_by_new_event(outer, inner);
            job_absorb(outer, inner.data);
            follow_by_new_event(origin, outer);
            job_absorb(origin, outer.data);
        }
    }
    job_print(origin);
}

/* Nothing but its own stream orders the side's other work with its part in the fork. */
void forks_between_other_work_of_side(void)
{
    struct model model = usual_model(1);
    struct job side = model.sides[0];
    CUfunction delay = job_kernel(side, "delay");
    for (uint32_t step = 0; step < STEPS; step++) {
        LAUNCH(side, delay, U32(300));
        job_chain(side, step);
        LAUNCH(model.origin, delay, U32(step % 2 * 600));
        fork_all(&model);
        job_chain(side, step + 1);
        join_all(&model);
        job_chain(model.origin, step);
        job_chain(side, step + 2);
        CHECK(cuCtxSynchronize());
    }
    job_print(side);
}

void forks_idle_after_sync(void)
{
    struct model model = usual_model(SIDES);
    uint32_t busy = 0;
    for (uint32_t step = 0; step < STEPS; step++) {
        layer(&model, step);
        layer(&model, step);
        job_sync(model.origin);
        for (uint32_t i = 0; i < SIDES; i++)
            busy += cuStreamQuery(model.sides[i].stream) != CUDA_SUCCESS ||
                    cuEventQuery(model.joins[i]) != CUDA_SUCCESS;
    }
    printf("busy after a sync: %u\n", busy);
    job_print(model.origin);
}

struct rendezvous {
    struct model model;
    struct job origin, side;
    struct signal signal;
};

static void run_rendezvous(void (*play)(const struct rendezvous *, uint32_t round))
{
    struct rendezvous meeting = {.model = usual_model(1)};
    meeting.origin = meeting.model.origin;
    meeting.side = meeting.model.sides[0];
    meeting.signal = signal_create_on_device(meeting.origin);
    job_chain(meeting.side, 0);
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        play(&meeting, round);
        CHECK(cuCtxSynchronize());
    }
    signal_check(meeting.signal);
    job_print(meeting.origin);
    job_print(meeting.side);
}

static void wait_for_each_other(const struct rendezvous *meeting, uint32_t round)
{
    job_chain(meeting->origin, round);
    fork_all(&meeting->model);
    signal_await(meeting->signal, meeting->origin, 2 * round);
    signal_set(meeting->signal, meeting->origin, 2 * round + 1);
    job_chain(meeting->side, round);
    signal_set(meeting->signal, meeting->side, 2 * round);
    signal_await(meeting->signal, meeting->side, 2 * round + 1);
    join_all(&meeting->model);
    job_chain(meeting->origin, round);
}

void forks_branches_wait_for_each_other(void)
{
    run_rendezvous(wait_for_each_other);
}

static void wait_for_later_work(const struct rendezvous *meeting, uint32_t round)
{
    job_chain(meeting->origin, round);
    fork_all(&meeting->model);
    job_chain(meeting->side, round);
    join_all(&meeting->model);
    signal_await(meeting->signal, meeting->origin, round);
    if (round % 2)
        job_sync(meeting->side);
    signal_set(meeting->signal, meeting->side, round);
}

void forks_origin_waits_for_later_work_of_side(void)
{
    run_rendezvous(wait_for_later_work);
}

static void wait_for_origin(const struct rendezvous *meeting, uint32_t round)
{
    signal_await(meeting->signal, meeting->side, round);
    job_chain(meeting->origin, round);
    fork_all(&meeting->model);
    job_chain(meeting->side, round);
    signal_set(meeting->signal, meeting->origin, round);
    join_all(&meeting->model);
}

void forks_earlier_work_of_side_waits_for_origin(void)
{
    run_rendezvous(wait_for_origin);
}

/* A pipeline over two buffers: each stream is always one item away from the other. */
void forks_never_joined(void)
{
    struct job producer = job_create();
    struct job consumer = job_sibling(producer, CU_STREAM_NON_BLOCKING, 1);
    CUdeviceptr items[] = {new_buffer(2), new_buffer(3)};
    CUevent full[] = {new_event(CU_EVENT_DISABLE_TIMING), new_event(CU_EVENT_DISABLE_TIMING)};
    CUevent empty[] = {new_event(CU_EVENT_DISABLE_TIMING), new_event(CU_EVENT_DISABLE_TIMING)};
    for (uint32_t i = 0; i < 2 * STEPS; i++) {
        CHECK(cuStreamWaitEvent(producer.stream, empty[i % 2], 0));
        job_chain(job_with(producer, items[i % 2]), i);
        job_follow(consumer, producer, full[i % 2]);
        job_absorb(consumer, items[i % 2]);
        CHECK(cuEventRecord(empty[i % 2], consumer.stream));
        if (i % 4 == 3)
            job_sync(consumer);
    }
    job_print(consumer);
}

void forks_new_side_each_step(void)
{
    struct model model = usual_model(1);
    FOR_STEPS (model.origin, step) {
        for (uint32_t i = 0; i < 8; i++)
            layer(&model, i);
        CHECK(cuStreamDestroy(model.sides[0].stream));
        model.sides[0].stream = new_stream(CU_STREAM_NON_BLOCKING);
    }
    job_print(model.origin);
}

static void repeat_alone(const struct member *member)
{
    job_repeat(member->job);
}

void forks_sides_go_to_threads(void)
{
    struct model model = usual_model(SIDES);
    struct team team = {0};
    for (uint32_t i = 0; i < LAYERS; i++)
        layer(&model, i);
    job_sync(model.origin);
    for (uint32_t i = 0; i < SIDES; i++)
        team_add(&team, model.sides[i]);
    team_run(&team, repeat_alone);
    team_print(&team);
}

/* The side's earlier kernel goes on waiting, and would never end if a graph were built meanwhile.
 */
void forks_side_destroyed_in_capture(void)
{
    struct model model = usual_model(1);
    struct job origin = model.origin;
    struct signal signal = signal_create(origin);
    CUgraph graph;
    job_absorb(origin, model.sides[0].data);
    job_sync(origin);
    signal_await(signal, model.sides[0], 1);
    CHECK(cuStreamBeginCapture(origin.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    layer(&model, 0);
    CHECK(cuStreamDestroy(model.sides[0].stream));
    CHECK(cuStreamEndCapture(origin.stream, &graph));
    for (uint32_t i = 0; i < 8; job_sync(origin), i++)
        job_chain(origin, i);
    signal_set(signal, origin, 1);
    signal_check(signal);
    job_repeat(origin);
    job_print(origin);
}
