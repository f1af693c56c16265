/* Actions that wait, capture, or change what later launches depend on. */
#include "tests/stress/random/actions.h"

void synchronise(struct cue *cue)
{
    struct actor *actor = cue->actor;
    CUevent event = actor->events[below(&cue->fixed, 2)];
    uint32_t way = below(&cue->fixed, 4);
    if (way == 0) {
        WAIT(actor, cuStreamSynchronize(cue_stream(cue)));
    } else if (way == 1) {
        DO(actor, cuEventRecord(event, cue_stream(cue)));
        WAIT(actor, cuEventSynchronize(event));
    } else if (way == 2) {
        CUresult answer = cuStreamQuery(cue_stream(cue));
        DO(actor, answer == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : answer);
    } else {
        pthread_mutex_lock(&whole_context);
        WAIT(actor, cuCtxSynchronize());
        pthread_mutex_unlock(&whole_context);
    }
}

void take_a_pause(struct cue *cue)
{
    usleep(PICK(&cue->drifting, 1, 1, 30, 30, 200, 1200));
}

static void set_attribute(struct cue *cue, const char *name, CUfunction_attribute attribute,
                          uint32_t value)
{
    struct actor *actor = cue->actor;
    if (one_in(&cue->fixed, 3))
        DO(actor, cuKernelSetAttribute(attribute, (int)value, library_kernel(actor, name), 0));
    else
        DO(actor, cuFuncSetAttribute(module_kernel(actor, name), attribute, (int)value));
}

void limit_shared_memory(struct cue *cue)
{
    set_attribute(cue, "stir_by_shape", CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                  PICK(&cue->drifting, 0, 1024, 32768, 65536));
}

void change_carveout(struct cue *cue)
{
    set_attribute(cue, one_in(&cue->fixed, 2) ? "stir" : "stir_by_shape",
                  CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                  PICK(&cue->drifting, 0, 50, 100, (uint32_t)CU_SHAREDMEM_CARVEOUT_DEFAULT));
}

void reallocate(struct cue *cue)
{
    CUdeviceptr heir = cue_claim(cue, cue->source);
    launch_absorb(cue, heir, cue_claim(cue, cue->target), WORDS);
    pthread_mutex_lock(&whole_context);
    actor_free(cue->actor, cue->target);
    actor_allocate(cue->actor, cue->target, &cue->drifting);
    pthread_mutex_unlock(&whole_context);
}

void replace_stream(struct cue *cue)
{
    enum stream_slot stream = cue->stream % CREATED_STREAMS;
    actor_vacate(cue->actor, stream);
    DO(cue->actor, cuStreamDestroy(cue->actor->streams[stream]));
    actor_create_stream(cue->actor, stream);
}

void reload_module(struct cue *cue)
{
    actor_drop_graph(cue->actor);
    pthread_mutex_lock(&whole_context);
    DO(cue->actor, cuModuleUnload(cue->actor->module));
    actor_load_module(cue->actor);
    pthread_mutex_unlock(&whole_context);
}

void reload_library(struct cue *cue)
{
    actor_drop_graph(cue->actor);
    pthread_mutex_lock(&whole_context);
    DO(cue->actor, cuLibraryUnload(cue->actor->library));
    actor_load_library(cue->actor);
    pthread_mutex_unlock(&whole_context);
}

static void use_scratch_memory(struct cue *cue)
{
    CUdeviceptr scratch;
    CHECK(cuMemAllocAsync(&scratch, BYTES, cue_stream(cue)));
    DO(cue->actor, cuMemsetD32Async(scratch, roll(&cue->drifting), WORDS, cue_stream(cue)));
    launch_absorb(cue, cue->target->address, scratch, WORDS);
    DO(cue->actor, cuMemFreeAsync(scratch, cue_stream(cue)));
}

static CUgraph capture(struct cue *cue, bool allocates)
{
    CUgraph graph;
    cue_claim(cue, cue->target);
    cue_claim(cue, cue->source);
    CHECK(cuStreamBeginCapture(cue_stream(cue), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    launch_chain(cue);
    set_memory(cue);
    copy_memory(cue);
    if (allocates)
        use_scratch_memory(cue);
    CHECK(cuStreamEndCapture(cue_stream(cue), &graph));
    return graph;
}

/* Takes over `child`. */
static CUgraph nest(CUgraph child)
{
    CUgraph parent;
    CUgraphNode node;
    CHECK(cuGraphCreate(&parent, 0));
    CHECK(cuGraphAddChildGraphNode(&node, parent, NULL, 0, child));
    CHECK(cuGraphDestroy(child));
    return parent;
}

/* Another actor's use of the legacy stream would spoil a capture on a blocking one. */
void capture_own_graph(struct cue *cue)
{
    struct actor *actor = cue->actor;
    bool is_nested = one_in(&cue->drifting, 2);
    cue->stream %= BLOCKING;
    actor_drop_graph(actor);
    pthread_mutex_lock(&whole_context);
    CUgraph graph = is_nested ? nest(capture(cue, false)) : capture(cue, true);
    CHECK(cuGraphInstantiate(&actor->own_graph.exec, graph, 0));
    pthread_mutex_unlock(&whole_context);
    DO(actor, cuGraphDestroy(graph));
    actor->own_graph.target = cue->target;
    actor->own_graph.source = cue->source;
    launch_own_graph(cue);
}

void launch_own_graph(struct cue *cue)
{
    struct actor *actor = cue->actor;
    if (!actor->own_graph.exec)
        return;
    cue_claim(cue, actor->own_graph.target);
    cue_claim(cue, actor->own_graph.source);
    DO(actor, cuGraphLaunch(actor->own_graph.exec, cue_stream(cue)));
}
