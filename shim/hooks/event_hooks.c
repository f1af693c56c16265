/* Events. A record flushes, so no event ever depends on held work. */
#include "shim/hooks/calls.h"
#include "shim/state/event_table.h"
#include "shim/submit/builder.h"
#include "shim/submit/flush.h"

CUresult on_cuEventCreate(struct api *api, PFN_cuEventCreate_v2000 real, CUevent *phEvent,
                          unsigned int Flags)
{
    CUresult result = real(phEvent, Flags);

    (void)api;
    if (result == CUDA_SUCCESS)
        event_table_add(*phEvent, Flags);
    return result;
}

CUresult on_cuEventDestroy_v2(struct api *api, PFN_cuEventDestroy_v4000 real, CUevent hEvent)
{
    (void)api;
    event_table_remove(hEvent);
    return real(hEvent);
}

static void begin_record(struct api *api, CUevent event, CUstream stream)
{
    if (event_table_measures_time(event))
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
