/* Streams: their making, their attributes, queries and their end. */
#include "shim/hooks/calls.h"
#include "shim/hooks/captures.h"
#include "shim/realign/staging.h"
#include "shim/report/step_timer.h"
#include "shim/state/bypass.h"
#include "shim/state/context.h"
#include "shim/submit/builder.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"
#include "shim/submit/per_thread.h"
#include "shim/submit/pool.h"

/* The builder must know every stream, also those that only forwarded work ever goes to. */
static CUresult note_created(CUresult result, const CUstream *stream, int priority)
{
    if (result == CUDA_SUCCESS)
        streams_learn_created(*stream, priority);
    return result;
}

CUresult on_cuStreamCreate(struct api *api, PFN_cuStreamCreate_v2000 real, CUstream *phStream,
                           unsigned int Flags)
{
    (void)api;
    return note_created(real(phStream, Flags), phStream, 0);
}

CUresult on_cuStreamCreateWithPriority(struct api *api, PFN_cuStreamCreateWithPriority_v5050 real,
                                       CUstream *phStream, unsigned int flags, int priority)
{
    (void)api;
    return note_created(real(phStream, flags, priority), phStream, priority);
}

CUresult on_cuStreamQuery(struct api *api, PFN_cuStreamQuery_v2000 real, CUstream hStream)
{
    CUstream stream = api_stream(api, hStream);

    flush_for_query(&api->cause, stream);

    CUresult result = real(hStream);

    step_timer_note_query(stream, result == CUDA_SUCCESS ? QUERY_STREAM_DONE : QUERY_BUSY);
    if (result == CUDA_SUCCESS)
        flush_note_query_done(&api->cause, stream);
    return calls_end_wait(result);
}

CUresult on_cuStreamDestroy_v2(struct api *api, PFN_cuStreamDestroy_v4000 real, CUstream hStream)
{
    if (!hStream || hStream == CU_STREAM_LEGACY || hStream == CU_STREAM_PER_THREAD)
        return real(hStream);
    flush_with_frees(&api->cause, hStream);
    builder_keep_off();
    context_borrow();
    /* All this comes first, since another thread may be given the handle once it is freed. */
    invalidate_stream(hStream);
    staging_forget_stream(hStream);
    context_restore();
    captures_note_end(hStream);

    CUresult result = real(hStream);

    builder_allow();
    return result;
}

static CUresult note_changed(struct api *api, CUresult result, CUstream stream)
{
    if (result != CUDA_SUCCESS)
        return result;
    streams_stop_holding(stream);
    if (stream == CU_STREAM_PER_THREAD)
        per_thread_disable();
    /* Another thread may have launched on it meanwhile. */
    while (!pool_release(NULL, stream))
        flush_with_frees(&api->cause, ALL_STREAMS);
    return result;
}

CUresult on_cuStreamSetAttribute(struct api *api, PFN_cuStreamSetAttribute_v11000 real,
                                 CUstream hStream, CUstreamAttrID attr,
                                 const CUstreamAttrValue_v1 *param)
{
    flush_with_frees(&api->cause, api_stream(api, hStream));
    return note_changed(api, real(hStream, attr, param), api_stream(api, hStream));
}

CUresult on_cuStreamCopyAttributes(struct api *api, PFN_cuStreamCopyAttributes_v11000 real,
                                   CUstream dstStream, CUstream srcStream)
{
    flush_with_frees(&api->cause, api_stream(api, dstStream));
    return note_changed(api, real(dstStream, srcStream), api_stream(api, dstStream));
}
