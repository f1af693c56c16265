/* Records that nobody looks at, and every way of looking at one. */
#include "tests/programs/scenarios.h"
#include "tests/programs/signalling.h"
#include "tests/programs/team.h"

enum {
    LONG_STEP = 100,
    ROUNDS = 40
};

struct tensor {
    CUevent written, read;
};

static struct tensor tensor_create(void)
{
    return (struct tensor){new_event(CU_EVENT_DISABLE_TIMING), new_event(CU_EVENT_DISABLE_TIMING)};
}

static void tensor_drop(struct tensor tensor, struct job job)
{
    CHECK(cuStreamWaitEvent(job.stream, tensor.written, 0));
    CHECK(cuStreamWaitEvent(job.stream, tensor.read, 0));
    CHECK(cuEventDestroy(tensor.written));
    CHECK(cuEventDestroy(tensor.read));
}

void events_on_every_tensor(void)
{
    struct job job = job_create();
    FOR_STEPS (job, step) {
        struct tensor input = tensor_create();
        for (uint32_t i = 0; i < LONG_STEP; i++) {
            struct tensor output = tensor_create();
            CHECK(cuStreamWaitEvent(job.stream, input.written, 0));
            CHECK(job_try(job, job.stir, STIR_ARGS(job, i)));
            CHECK(cuEventRecord(input.read, job.stream));
            CHECK(cuEventRecord(output.written, job.stream));
            tensor_drop(input, job);
            input = output;
        }
        tensor_drop(input, job);
    }
    job_print(job);
}

void events_in_rotation(void)
{
    struct job job = job_create();
    CUevent events[4];
    for (size_t i = 0; i < 4; i++)
        events[i] = new_event(CU_EVENT_DISABLE_TIMING);
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < 3 * LONG_STEP; i++) {
            CHECK(job_try(job, job.stir, STIR_ARGS(job, i)));
            CHECK(cuEventRecord(events[i % 4], job.stream));
        }
    }
    job_print(job);
}

/* An event that comes back from a destruction must be like any new one. */
void events_new_after_destruction(void)
{
    struct job job = job_create();
    struct job other = job_sibling(job, CU_STREAM_NON_BLOCKING, 1);
    struct signal signal = signal_create(job);
    job_repeat(job);
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
        signal_await(signal, job, round);
        job_chain(job, round);
        CHECK(cuEventRecord(event, job.stream));
        if (round % 2)
            EXPECT(cuEventQuery(event) == CUDA_ERROR_NOT_READY);
        CHECK(cuEventDestroy(event));

        event = new_event(CU_EVENT_DISABLE_TIMING);
        CHECK(cuEventQuery(event));
        CHECK(cuStreamWaitEvent(other.stream, event, 0));
        signal_set(signal, other, round);
        job_sync(job);
        CHECK(cuEventDestroy(event));
    }
    signal_check(signal);
    job_print(job);
}

struct watch {
    struct job job;
    struct signal signal;
    CUevent event;
    uint32_t round;
    void (*look)(struct watch *);
    CUgraphExec graph;
};

static void *look_and_release(void *argument)
{
    struct watch *watch = argument;
    CHECK(cuCtxSetCurrent(watch->job.context));
    watch->look(watch);
    job_chain(watch->job, watch->round);
    signal_set(watch->signal, watch->job, watch->round);
    job_sync(watch->job);
    return NULL;
}

/* The kernel after the record spins in a graph, until somebody has seen the record. The watcher
 * then works on the same buffer, so a record that came early or not at all shows too. */
static void watch_records(struct watch watch, struct job job)
{
    watch.job = job_on(job, new_stream(CU_STREAM_NON_BLOCKING));
    watch.signal = signal_create_on_device(job);
    job_chain(watch.job, 0);
    job_sync(watch.job);
    for (watch.round = 1; watch.round <= ROUNDS; watch.round++) {
        for (int i = 0; i < 3; i++) {
            job_chain(job, watch.round);
            CHECK(cuEventRecord(watch.event, job.stream));
        }
        signal_await(watch.signal, job, watch.round);
        job_chain(job, watch.round);
        if (watch.round % 2)
            look_and_release(&watch);
        else
            pthread_join(start_thread(look_and_release, &watch), NULL);
        job_sync(job);
    }
    signal_check(watch.signal);
    job_print(job);
}

static void watch_by(void (*look)(struct watch *))
{
    struct job job = job_create();
    watch_records((struct watch){.event = new_event(CU_EVENT_DISABLE_TIMING), .look = look}, job);
}

static void look_by_sync(struct watch *watch)
{
    CHECK(cuEventSynchronize(watch->event));
}

void events_seen_by_sync(void)
{
    watch_by(look_by_sync);
}

static void look_by_query(struct watch *watch)
{
    CUresult answer;
    while ((answer = cuEventQuery(watch->event)) == CUDA_ERROR_NOT_READY)
        usleep(20);
    CHECK(answer);
}

void events_seen_by_query(void)
{
    watch_by(look_by_query);
}

static void look_by_stream(struct watch *watch)
{
    CHECK(cuStreamWaitEvent(watch->job.stream, watch->event, 0));
}

void events_seen_by_stream(void)
{
    watch_by(look_by_stream);
}

static CUgraphExec graph_of_event(CUgraphNodeType type, CUevent event)
{
    CUgraphNodeParams params;
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;
    memset(&params, 0, sizeof params);
    params.type = type;
    if (type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
        params.eventWait.event = event;
    else
        params.eventRecord.event = event;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddNode(&node, graph, NULL, NULL, 0, &params));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

static void look_by_graph(struct watch *watch)
{
    CHECK(cuGraphLaunch(watch->graph, watch->job.stream));
}

/* The launch does not name the event. */
void events_seen_by_graph(void)
{
    struct job job = job_create();
    struct watch watch = {.event = new_event(CU_EVENT_DISABLE_TIMING), .look = look_by_graph};
    watch.graph = graph_of_event(CU_GRAPH_NODE_TYPE_WAIT_EVENT, watch.event);
    watch_records(watch, job);
}

void events_recorded_with_flags(void)
{
    struct job job = job_create();
    struct job other = job_on(job, new_stream(CU_STREAM_NON_BLOCKING));
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    CUfunction delay = job_kernel(job, "delay");
    FOR_STEPS (job, step) {
        LAUNCH(other, delay, U32(200));
        job_chain(other, step);
        CHECK(cuEventRecordWithFlags(event, other.stream, CU_EVENT_RECORD_DEFAULT));
        CHECK(cuStreamWaitEvent(job.stream, event, 0));
        job_chain(job, step);
    }
    job_print(job);
}

/* The wait seems to be for the stream's own record, but a graph has made another since. */
void events_recorded_by_graph(void)
{
    struct job job = job_create();
    struct job other = job_on(job, new_stream(CU_STREAM_NON_BLOCKING));
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    CUgraphExec graph = graph_of_event(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event);
    CUfunction delay = job_kernel(job, "delay");
    FOR_STEPS (job, step) {
        LAUNCH(other, delay, U32(200));
        job_chain(other, step);
        LAUNCH(job, delay, U32(0));
        CHECK(cuEventRecord(event, job.stream));
        CHECK(cuGraphLaunch(graph, other.stream));
        CHECK(cuStreamWaitEvent(job.stream, event, 0));
        job_chain(job, step);
    }
    job_print(job);
}

static void take_turns_round_barrier(const struct member *member)
{
    CUfunction delay = job_kernel(member->job, "delay");
    for (uint32_t step = 0; step < STEPS; step++) {
        for (uint32_t turn = 0; turn < member->team->size; turn++, team_meet(member)) {
            if (turn != member->index)
                continue;
            if (member->job.stream) {
                LAUNCH(member->job, delay, U32(turn == 0 ? 200 : 0));
                job_chain(member->job, step + turn);
            } else {
                CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
                CHECK(cuEventRecord(event, NULL));
                CHECK(cuEventDestroy(event));
            }
        }
        if (!member->job.stream) {
            job_chain(member->job, step);
            job_sync(member->job);
        }
        team_meet(member);
    }
}

/* Nobody looks at the record, but on the legacy stream it orders the blocking streams. */
void events_order_blocking_streams(void)
{
    struct job job = job_create();
    struct job first = job_on(job, new_stream(CU_STREAM_DEFAULT));
    struct job second = job_on(job, new_stream(CU_STREAM_DEFAULT));
    struct job legacy = job_on(job_with(job, new_buffer(1)), NULL);
    struct team team = {0};
    team_add(&team, first);
    team_add(&team, legacy);
    team_add(&team, second);
    team_run(&team, take_turns_round_barrier);
    team_print(&team);
}

/* They have ordered streams for a long time when the program first reads one. */
void events_timed_at_last(void)
{
    struct job job = job_create();
    struct job other = job_on(job, new_stream(CU_STREAM_NON_BLOCKING));
    CUevent start = new_event(CU_EVENT_DEFAULT);
    CUevent end = new_event(CU_EVENT_DEFAULT);
    CUfunction delay = job_kernel(job, "delay");
    float milliseconds;
    FOR_STEPS (job, step) {
        job_chain(job, step);
        job_follow(other, job, start);
        job_chain(other, step);
        LAUNCH(other, delay, U32(step + 1 < STEPS ? 0 : 5000));
        job_follow(job, other, end);
        job_chain(job, step);
        if (step == 0)
            outlast_timed_region();
    }
    CHECK(cuEventElapsedTime(&milliseconds, start, end));
    printf("covers the delay: %d\n", milliseconds >= 4.9F);
    job_print(job);
}
