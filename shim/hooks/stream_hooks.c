/* Streams: their making, their attributes and their end. */
#include "shim/hooks/calls.h"
#include "shim/hooks/captures.h"
#include "shim/realign/staging.h"
#include "shim/state/bypass.h"
#include "shim/state/context.h"
#include "shim/submit/builder.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"
#include "shim/submit/pool.h"

/* The builder must know every stream, also those that only forwarded work ever goes to. */
static CUresult note_created(CUresult result, const CUstream *stream)
{
    if (result == CUDA_SUCCESS)
        streams_learn(*stream);
    return result;
}

CUresult on_cuStreamCreate(struct api *api, PFN_cuStreamCreate_v2000 real, CUstream *phStream,
                           unsigned int Flags)
{
    (void)api;
    return note_created(real(phStream, Flags), phStream);
}

CUresult on_cuStreamCreateWithPriority(struct api *api, PFN_cuStreamCreateWithPriority_v5050 real,
                                       CUstream *phStream, unsigned int flags, int priority)
{
    (void)api;
    return note_created(real(phStream, flags, priority), phStream);
}

CUresult on_cuStreamDestroy_v2(struct api *api, PFN_cuStreamDestroy_v4000 real, CUstream hStream)
{
    if (!hStream || hStream == CU_STREAM_LEGACY || hStream == CU_STREAM_PER_THREAD)
        return real(hStream);
    flush(&api->cause, hStream);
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
    /* Another thread may have launched on it meanwhile. */
    while (!pool_release(NULL, stream))
        flush(&api->cause, ALL_STREAMS);
    return result;
}

CUresult on_cuStreamSetAttribute(struct api *api, PFN_cuStreamSetAttribute_v11000 real,
                                 CUstream hStream, CUstreamAttrID attr,
                                 const CUstreamAttrValue_v1 *param)
{
    flush(&api->cause, api_stream(api, hStream));
    return note_changed(api, real(hStream, attr, param), api_stream(api, hStream));
}

CUresult on_cuStreamCopyAttributes(struct api *api, PFN_cuStreamCopyAttributes_v11000 real,
                                   CUstream dstStream, CUstream srcStream)
{
    flush(&api->cause, api_stream(api, dstStream));
    return note_changed(api, real(dstStream, srcStream), api_stream(api, dstStream));
}
