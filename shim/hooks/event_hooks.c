/* Events. A record flushes, so no event ever depends on held work. */
#include "shim/hooks/calls.h"
#include "shim/submit/builder.h"
#include "shim/submit/flush.h"
#include "util/hash.h"

/* It holds the event if that measures time. Of two such that share a slot, the older is forgotten,
 * which only moves the moment of a build. */
static _Atomic(CUevent) *timer_slot(CUevent event)
{
    static _Atomic(CUevent) slots[1 << 14];

    return &slots[hash_mix(0, (uintptr_t)event) % (sizeof slots / sizeof *slots)];
}

CUresult on_cuEventCreate(struct api *api, PFN_cuEventCreate_v2000 real, CUevent *phEvent,
                          unsigned int Flags)
{
    CUresult result = real(phEvent, Flags);

    (void)api;
    if (result != CUDA_SUCCESS)
        return result;
    if (!(Flags & CU_EVENT_DISABLE_TIMING))
        *timer_slot(*phEvent) = *phEvent;
    else if (*timer_slot(*phEvent) == *phEvent)
        *timer_slot(*phEvent) = NULL;
    return result;
}

static void begin_record(struct api *api, CUevent event, CUstream stream)
{
    if (event && *timer_slot(event) == event)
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
