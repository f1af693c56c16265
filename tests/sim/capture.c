/* Turns a stream's work into a graph, and enforces what may not happen meanwhile. */
#include "tests/sim/capture.h"

enum {
    MAX_MEMBERS = 64
};

struct capture {
    uint64_t id, thread;
    CUstreamCaptureMode mode;
    bool invalidated;
    CUgraph graph;
    CUstream members[MAX_MEMBERS]; /* the first began it */
    size_t member_count;
    struct capture *next;
};

static struct capture *captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

uint64_t capture_id(CUstream stream)
{
    return stream->capture ? stream->capture->id : 0;
}

CUresult capture_invalidate(struct capture *capture, CUresult error)
{
    capture->invalidated = true;
    return error;
}

/* The capture that work in this stream would depend on through the legacy stream's rules. */
static struct capture *implicit_capture(CUstream stream)
{
    CUcontext context = stream->object.context;
    if (stream != context->legacy)
        return NULL;
    for (struct capture *capture = captures; capture; capture = capture->next)
        for (size_t i = 0; i < capture->member_count; i++)
            if (capture->members[i]->object.context == context &&
                stream_is_blocking(capture->members[i]))
                return capture;
    return NULL;
}

CUresult capture_check_use(CUstream stream)
{
    struct capture *implicit = implicit_capture(stream);
    if (implicit)
        return capture_invalidate(implicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    REQUIRE(!stream->capture || !stream->capture->invalidated,
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    return CUDA_SUCCESS;
}

static bool bans_caller(const struct capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (capture->thread == caller.id)
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe_call(void)
{
    for (struct capture *capture = captures; capture; capture = capture->next)
        if (bans_caller(capture))
            return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return CUDA_SUCCESS;
}

CUresult capture_forbid_on(CUstream stream)
{
    if (stream->capture)
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return CUDA_SUCCESS;
}

CUresult capture_forbid_in(CUcontext context)
{
    for (struct capture *capture = captures; capture; capture = capture->next)
        if (capture->members[0]->object.context == context)
            return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return CUDA_SUCCESS;
}

CUresult capture_op(CUstream stream, struct op *op)
{
    CUgraphNode node;
    TRY(graph_add(&node, stream->capture->graph, stream->frontier.nodes, stream->frontier.count,
                  op));
    node_set_clear(&stream->frontier);
    node_set_add(&stream->frontier, node);
    return CUDA_SUCCESS;
}

static void enrol(struct capture *capture, CUstream stream)
{
    stream->capture = capture;
    capture->members[capture->member_count++] = stream;
}

CUresult capture_join(CUstream stream, uint64_t id, const struct node_set *frontier)
{
    struct capture *capture;
    LL_SEARCH_SCALAR(captures, capture, id, id);
    REQUIRE(capture, CUDA_ERROR_INVALID_VALUE);
    if (stream == stream->object.context->legacy)
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture)
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    if (!stream->capture) {
        REQUIRE(capture->member_count < MAX_MEMBERS, CUDA_ERROR_OUT_OF_MEMORY);
        enrol(capture, stream);
    }
    node_set_merge(&stream->frontier, frontier);
    return CUDA_SUCCESS;
}

static CUgraph finish(struct capture *capture)
{
    for (size_t i = 0; i < capture->member_count; i++) {
        capture->members[i]->capture = NULL;
        node_set_clear(&capture->members[i]->frontier);
    }
    CUgraph graph = capture->graph;
    LL_DELETE(captures, capture);
    free(capture);
    return graph;
}

void capture_forget(CUstream stream)
{
    struct capture *capture = stream->capture;
    if (capture && stream == capture->members[0]) {
        graph_destroy(finish(capture));
        return;
    }
    for (size_t i = 0; capture && i < capture->member_count; i++)
        if (capture->members[i] == stream)
            capture->members[i] = capture->members[--capture->member_count];
    node_set_clear(&stream->frontier);
}

CUresult sim_cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_VALUE);
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    TRY(stream_resolve(&stream));
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(stream != stream->object.context->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    struct capture *capture = must_allocate(sizeof *capture);
    *capture = (struct capture){
        .id = next_serial(), .thread = caller.id, .mode = mode, .graph = graph_create()};
    enrol(capture, stream);
    LL_PREPEND(captures, capture);
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph,
                                         const CUgraphNode *dependencies,
                                         const CUgraphEdgeData *edges, size_t count,
                                         CUstreamCaptureMode mode)
{
    TRY(stream_resolve(&stream));
    REQUIRE_GRAPH(graph, GRAPH);
    REQUIRE(!edges, CUDA_ERROR_NOT_SUPPORTED);
    TRY(sim_cuStreamBeginCapture_v2(stream, mode));
    graph_destroy(stream->capture->graph);
    stream->capture->graph = graph;
    for (size_t i = 0; i < count; i++)
        node_set_add(&stream->frontier, dependencies[i]);
    return CUDA_SUCCESS;
}

static CUresult outcome(const struct capture *capture)
{
    REQUIRE(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    REQUIRE(graph_ends_in(capture->graph, &capture->members[0]->frontier),
            CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    TRY(stream_resolve(&stream));
    struct capture *capture = stream->capture;
    REQUIRE(capture, CUDA_ERROR_ILLEGAL_STATE);
    if (stream != capture->members[0])
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != caller.id)
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);

    CUresult result = outcome(capture);
    *graph = finish(capture);
    if (result != CUDA_SUCCESS) {
        graph_destroy(*graph);
        *graph = NULL;
    }
    return result;
}

CUresult sim_cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    TRY(stream_resolve(&stream));
    REQUIRE(!implicit_capture(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (!stream->capture)
        *status = CU_STREAM_CAPTURE_STATUS_NONE;
    else if (stream->capture->invalidated)
        *status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    else
        *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}
