#include "shim/hooks/captures.h"

#include "shim/diagnose/audit.h"
#include "shim/diagnose/audit_binding.h"
#include "shim/hooks/allocators/cupy.h"
#include "shim/hooks/calls.h"
#include "shim/state/bypass.h"
#include "shim/state/context.h"
#include "shim/state/driver.h"
#include "shim/submit/builder.h"
#include "shim/submit/destroyed_streams.h"
#include "shim/submit/flush.h"

enum {
    MAX_CAPTURES = 256
};

/* The stream that a capture began on. Others may join it, but only this one can end it. */
struct origin {
    const void *stream; /* NULL in a free slot */
    CUcontext context;
    uint64_t number;
};

static struct mutex lock = MUTEX(LOCK_CAPTURES);
static struct origin origins[MAX_CAPTURES];
static _Atomic uint64_t begun_count;

static const void *identify(CUstream stream)
{
    static _Thread_local char own_stream;

    return stream == CU_STREAM_PER_THREAD ? (const void *)&own_stream : stream;
}

static bool replace_origin(const void *stream, struct origin new)
{
    size_t index = 0;

    mutex_lock(&lock);
    while (index < MAX_CAPTURES && origins[index].stream != stream)
        index++;
    if (index < MAX_CAPTURES)
        origins[index] = new;
    mutex_unlock(&lock);
    return index < MAX_CAPTURES;
}

void captures_note_may_join(CUstream stream)
{
    struct stream_state state;

    if (bypass_reason() != REASON_CAPTURE || stream == CU_STREAM_LEGACY ||
        stream == CU_STREAM_PER_THREAD ||
        !streams_find((struct stream_key){driver_current_context(), stream}, &state))
        return;
    context_borrow();
    if (!destroyed_streams_note(stream))
        builder_disable("a stream came into a capture with work on it that cannot be followed");
    context_restore();
}

/* A late submission would be recorded into the program's graph, and a query would spoil it. */
static struct origin begin(struct api *api, CUstream handle)
{
    CUstream stream = api_stream(api, handle);
    struct origin origin = {.stream = identify(stream), .number = begun_count++};

    flush_begin_bypass(REASON_CAPTURE);
    flush_with_frees(&api->cause, stream);
    flush_release_frees(&api->cause);
    flush_by_workers();
    captures_note_may_join(stream);
    audit_note_capture();
    cupy_note_capture();
    if (driver.cuStreamGetCtx(stream, &origin.context) != CUDA_SUCCESS)
        origin.context = driver_current_context();
    return origin;
}

static CUresult finish(CUresult result, struct origin origin)
{
    if (result != CUDA_SUCCESS)
        bypass_end(REASON_CAPTURE);
    else if (!replace_origin(NULL, origin))
        bypass_for_good("the program has too many captures under way");
    return result;
}

void captures_note_end(CUstream stream)
{
    if (replace_origin(identify(stream), (struct origin){0}))
        bypass_end(REASON_CAPTURE);
}

uint64_t captures_begun(void)
{
    return begun_count;
}

void captures_note_context_end(CUcontext context, uint64_t begun)
{
    mutex_lock(&lock);
    for (struct origin *origin = origins; origin < origins + MAX_CAPTURES; origin++) {
        if (origin->stream && origin->context == context && origin->number < begun) {
            origin->stream = NULL;
            bypass_end(REASON_CAPTURE);
        }
    }
    mutex_unlock(&lock);
}

CUresult on_cuStreamBeginCapture(struct api *api, PFN_cuStreamBeginCapture_v10000 real,
                                 CUstream hStream)
{
    struct origin origin = begin(api, hStream);

    return finish(real(hStream), origin);
}

CUresult on_cuStreamBeginCapture_v2(struct api *api, PFN_cuStreamBeginCapture_v10010 real,
                                    CUstream hStream, CUstreamCaptureMode mode)
{
    struct origin origin = begin(api, hStream);

    return finish(real(hStream, mode), origin);
}

CUresult on_cuStreamBeginCaptureToGraph(struct api *api,
                                        PFN_cuStreamBeginCaptureToGraph_v12030 real,
                                        CUstream hStream, CUgraph hGraph,
                                        const CUgraphNode *dependencies,
                                        const CUgraphEdgeData *dependencyData,
                                        size_t numDependencies, CUstreamCaptureMode mode)
{
    struct origin origin = begin(api, hStream);

    return finish(real(hStream, hGraph, dependencies, dependencyData, numDependencies, mode),
                  origin);
}

CUresult on_cuStreamBeginRecaptureToGraph(struct api *api,
                                          newer_cuStreamBeginRecaptureToGraph_v13030 real,
                                          CUstream hStream, CUstreamCaptureMode mode,
                                          CUgraph hGraph, void *callback, void *userData)
{
    struct origin origin = begin(api, hStream);

    /* The graph changes in place, and the end of the capture need not hand it back. */
    audit_forget_given();
    return finish(real(hStream, mode, hGraph, callback, userData), origin);
}

CUresult on_cuStreamBeginCaptureToCig(struct api *api, newer_cuStreamBeginCaptureToCig_v13010 real,
                                      CUstream hStream, void *params)
{
    struct origin origin = begin(api, hStream);

    return finish(real(hStream, params), origin);
}

CUresult on_cuStreamEndCaptureToCig(struct api *api, newer_cuStreamEndCaptureToCig_v13010 real,
                                    CUstream hStream)
{
    CUresult result = real(hStream);

    if (result == CUDA_SUCCESS)
        captures_note_end(api_stream(api, hStream));
    return result;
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
