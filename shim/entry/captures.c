#include "shim/entry/captures.h"

#include <pthread.h>

#include "shim/engine/driver.h"
#include "shim/engine/flush.h"
#include "shim/engine/gate.h"
#include "shim/entry/calls.h"
#include "shim/watch/audit.h"

enum {
    MAX_CAPTURES = 256
};

/* The streams that captures began on. Others may join one, but only these can end it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const void *origins[MAX_CAPTURES];

static const void *identify(CUstream stream)
{
    static _Thread_local char own_stream;

    return stream == CU_STREAM_PER_THREAD ? (const void *)&own_stream : stream;
}

static bool replace_origin(const void *old, const void *new)
{
    size_t index = 0;

    pthread_mutex_lock(&lock);
    while (index < MAX_CAPTURES && origins[index] != old)
        index++;
    if (index < MAX_CAPTURES)
        origins[index] = new;
    pthread_mutex_unlock(&lock);
    return index < MAX_CAPTURES;
}

/* A late submission would be recorded into the program's graph, and a query would spoil it. */
static void begin(struct api *api)
{
    gate_close(REASON_CAPTURE);
    flush_and_pause(&api->cause);
    flush_resume();
}

static CUresult finish(CUresult result, CUstream stream)
{
    if (result != CUDA_SUCCESS)
        gate_open(REASON_CAPTURE);
    else if (!replace_origin(NULL, identify(stream)))
        gate_stop("the program has too many captures under way");
    return result;
}

void captures_note_end(CUstream stream)
{
    if (replace_origin(identify(stream), NULL))
        gate_open(REASON_CAPTURE);
}

CUresult on_cuStreamBeginCapture(struct api *api, PFN_cuStreamBeginCapture_v10000 real,
                                 CUstream hStream)
{
    begin(api);
    return finish(real(hStream), api_stream(api, hStream));
}

CUresult on_cuStreamBeginCapture_v2(struct api *api, PFN_cuStreamBeginCapture_v10010 real,
                                    CUstream hStream, CUstreamCaptureMode mode)
{
    begin(api);
    return finish(real(hStream, mode), api_stream(api, hStream));
}

CUresult on_cuStreamBeginCaptureToGraph(struct api *api,
                                        PFN_cuStreamBeginCaptureToGraph_v12030 real,
                                        CUstream hStream, CUgraph hGraph,
                                        const CUgraphNode *dependencies,
                                        const CUgraphEdgeData *dependencyData,
                                        size_t numDependencies, CUstreamCaptureMode mode)
{
    begin(api);
    return finish(real(hStream, hGraph, dependencies, dependencyData, numDependencies, mode),
                  api_stream(api, hStream));
}

/* A call that fails may or may not have ended the capture, so the driver is asked. */
CUresult on_cuStreamEndCapture(struct api *api, PFN_cuStreamEndCapture_v10000 real,
                               CUstream hStream, CUgraph *phGraph)
{
    CUstream stream = api_stream(api, hStream);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    CUresult result = real(hStream, phGraph);

    if (result == CUDA_SUCCESS && phGraph && *phGraph)
        audit_note_graph(*phGraph);
    if (result == CUDA_SUCCESS || (driver.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
                                   status == CU_STREAM_CAPTURE_STATUS_NONE))
        captures_note_end(stream);
    return result;
}
