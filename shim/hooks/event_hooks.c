/* Events, and the waits of streams for them. */
#include "shim/hooks/calls.h"
#include "shim/hooks/captures.h"
#include "shim/report/step_timer.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/submit/builder.h"
#include "shim/submit/event_table.h"
#include "shim/submit/events.h"

CUresult on_cuEventCreate(struct api *api, PFN_cuEventCreate_v2000 real, CUevent *phEvent,
                          unsigned int Flags)
{
    CUcontext context = driver_current_context();
    CUevent spare =
        phEvent && bypass_reason() == REASON_NONE ? event_table_take_spare(context, Flags) : NULL;

    (void)api;
    if (spare) {
        *phEvent = spare;
        return CUDA_SUCCESS;
    }

    CUresult result = real(phEvent, Flags);

    if (result == CUDA_SUCCESS && phEvent)
        event_table_add(*phEvent, context, Flags);
    return result;
}

CUresult on_cuEventDestroy_v2(struct api *api, PFN_cuEventDestroy_v4000 real, CUevent hEvent)
{
    return events_destroy(&api->cause, hEvent) ? CUDA_SUCCESS : real(hEvent);
}

CUresult on_cuEventRecord(struct api *api, PFN_cuEventRecord_v2000 real, CUevent hEvent,
                          CUstream hStream)
{
    if (events_record(&api->cause, hEvent, api_stream(api, hStream), CU_EVENT_RECORD_DEFAULT))
        return CUDA_SUCCESS;
    return real(hEvent, hStream);
}

CUresult on_cuEventRecordWithFlags(struct api *api, PFN_cuEventRecordWithFlags_v11010 real,
                                   CUevent hEvent, CUstream hStream, unsigned int flags)
{
    if (events_record(&api->cause, hEvent, api_stream(api, hStream), flags))
        return CUDA_SUCCESS;
    return real(hEvent, hStream, flags);
}

CUresult on_cuStreamWaitEvent(struct api *api, PFN_cuStreamWaitEvent_v3020 real, CUstream hStream,
                              CUevent hEvent, unsigned int Flags)
{
    CUstream stream = api_stream(api, hStream);

    if (events_wait(&api->cause, hEvent, stream, Flags))
        return CUDA_SUCCESS;
    captures_note_may_join(stream);
    builder_keep_off();
    return calls_end_on_stream(real(hStream, hEvent, Flags));
}

CUresult on_cuEventQuery(struct api *api, PFN_cuEventQuery_v2000 real, CUevent hEvent)
{
    CUresult result =
        events_flush_for_query(&api->cause, hEvent) ? real(hEvent) : CUDA_ERROR_NOT_READY;

    step_timer_note_query(hEvent, result == CUDA_SUCCESS ? QUERY_EVENT_DONE : QUERY_BUSY);
    return result;
}

CUresult on_cuEventSynchronize(struct api *api, PFN_cuEventSynchronize_v2000 real, CUevent hEvent)
{
    calls_begin_wait(api, NO_STREAM);
    events_flush_record(&api->cause, hEvent, false);
    return calls_end_wait(real(hEvent));
}

CUresult on_cuEventElapsedTime_v2(struct api *api, PFN_cuEventElapsedTime_v12080 real,
                                  float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    events_flush_record(&api->cause, hStart, true);
    events_flush_record(&api->cause, hEnd, true);

    CUresult result = real(pMilliseconds, hStart, hEnd);

    if (result == CUDA_SUCCESS) {
        builder_note_timer_read();
        builder_run_after_wait();
    }
    return result;
}
