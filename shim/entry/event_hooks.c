/* Events. A record flushes, so no event ever depends on held work. */
#include "shim/engine/builder.h"
#include "shim/engine/flush.h"
#include "shim/entry/calls.h"
#include "tracker/hash.h"

/* Whether an event measures time. Two that share a slot only move the moment of a build. */
static atomic_bool *is_timer(CUevent event)
{
    static atomic_bool slots[1 << 14];

    return &slots[hash_mix(0, (uintptr_t)event) % (sizeof slots / sizeof *slots)];
}

CUresult on_cuEventCreate(struct api *api, PFN_cuEventCreate_v2000 real, CUevent *phEvent,
                          unsigned int Flags)
{
    CUresult result = real(phEvent, Flags);

    (void)api;
    if (result == CUDA_SUCCESS)
        *is_timer(*phEvent) = !(Flags & CU_EVENT_DISABLE_TIMING);
    return result;
}

static void begin_record(struct api *api, CUevent event, CUstream stream)
{
    if (*is_timer(event))
        flush_for_timer(&api->cause, api_stream(api, stream));
    else
        flush(&api->cause, api_stream(api, stream));
}

CUresult on_cuEventRecord(struct api *api, PFN_cuEventRecord_v2000 real, CUevent hEvent,
                          CUstream hStream)
{
    begin_record(api, hEvent, hStream);
    return real(hEvent, hStream);
}

CUresult on_cuEventRecordWithFlags(struct api *api, PFN_cuEventRecordWithFlags_v11010 real,
                                   CUevent hEvent, CUstream hStream, unsigned int flags)
{
    begin_record(api, hEvent, hStream);
    return real(hEvent, hStream, flags);
}

CUresult on_cuEventSynchronize(struct api *api, PFN_cuEventSynchronize_v2000 real, CUevent hEvent)
{
    calls_begin_wait(api, NO_STREAM);
    return calls_end_wait(real(hEvent));
}

CUresult on_cuEventElapsedTime_v2(struct api *api, PFN_cuEventElapsedTime_v12080 real,
                                  float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    CUresult result = real(pMilliseconds, hStart, hEnd);

    (void)api;
    if (result == CUDA_SUCCESS) {
        builder_note_timer_read();
        builder_run_after_wait();
    }
    return result;
}
