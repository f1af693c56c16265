/* Streams: their making, their attributes and their end. */
#include "shim/hooks/calls.h"
#include "shim/hooks/captures.h"
#include "shim/state/bypass.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"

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
    flush_and_pause(&api->cause);
    invalidate_stream(hStream);
    submit_lock_put();
    /* Now, since another thread may be given the handle as soon as the driver has freed it. */
    captures_note_end(hStream);

    CUresult result = real(hStream);

    bypass_end(REASON_THREADS);
    return result;
}

static CUresult note_changed(CUresult result, CUstream stream)
{
    if (result == CUDA_SUCCESS)
        streams_stop_holding(stream);
    flush_resume();
    return result;
}

CUresult on_cuStreamSetAttribute(struct api *api, PFN_cuStreamSetAttribute_v11000 real,
                                 CUstream hStream, CUstreamAttrID attr,
                                 const CUstreamAttrValue_v1 *param)
{
    flush_and_pause(&api->cause);
    return note_changed(real(hStream, attr, param), api_stream(api, hStream));
}

CUresult on_cuStreamCopyAttributes(struct api *api, PFN_cuStreamCopyAttributes_v11000 real,
                                   CUstream dstStream, CUstream srcStream)
{
    flush_and_pause(&api->cause);
    return note_changed(real(dstStream, srcStream), api_stream(api, dstStream));
}
