/* Events: recording, waiting and timing. */
#include "tests/sim/event.h"

#include "tests/sim/capture.h"
#include "tests/sim/pool.h"

struct CUevent_st {
    struct object object;
    unsigned flags;
    uint64_t record; /* the serial of its latest record, or 0 */
    struct mark mark;
    uint64_t time_ns;
    uint64_t capture; /* the id of the capture that it was last recorded in, or 0 */
    struct node_set frontier;
};

void event_stamp(CUevent event, uint64_t record)
{
    if (event->record == record)
        event->time_ns = now_ns();
}

CUresult sim_cuEventCreate(CUevent *event, unsigned flags)
{
    CUcontext context;
    TRY(context_current(&context));
    *event = object_create(EVENT, sizeof **event, context);
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuEventDestroy_v2(CUevent event)
{
    REQUIRE_HANDLE(event, EVENT);
    node_set_clear(&event->frontier);
    object_destroy(&event->object);
    return CUDA_SUCCESS;
}

static struct op *begin_record(CUevent event)
{
    struct op *op = op_create(OP_TIMESTAMP, 0);
    op->timestamp.event = event;
    op->timestamp.record = event->record = next_serial();
    return op;
}

void event_record_in_graph(CUevent event, CUstream branch)
{
    queue_push_node(branch, begin_record(event));
    event->capture = 0;
    event->mark = queue_mark(branch);
}

void event_wait_in_graph(CUevent event, CUstream branch)
{
    queue_push_wait(branch, event->mark);
}

CUresult sim_cuEventRecord(CUevent event, CUstream stream)
{
    TRY(stream_use(&stream));
    REQUIRE(object_is(event, EVENT) && event->object.context == stream->object.context,
            CUDA_ERROR_INVALID_HANDLE);
    event->record = next_serial();
    event->capture = capture_id(stream);
    node_set_clear(&event->frontier);
    if (event->capture) {
        node_set_merge(&event->frontier, &stream->frontier);
        return CUDA_SUCCESS;
    }
    struct op *op = begin_record(event);
    queue_push(stream, &op, 1);
    event->mark = queue_mark(stream);
    return CUDA_SUCCESS;
}

CUresult sim_cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    REQUIRE(flags == CU_EVENT_RECORD_DEFAULT, CUDA_ERROR_NOT_SUPPORTED);
    return sim_cuEventRecord(event, stream);
}

CUresult sim_cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    REQUIRE(flags == CU_EVENT_WAIT_DEFAULT, CUDA_ERROR_NOT_SUPPORTED);
    TRY(stream_use(&stream));
    REQUIRE_HANDLE(event, EVENT);
    if (event->capture)
        return capture_join(stream, event->capture, &event->frontier);
    if (event->record && stream->capture)
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    queue_push_wait(stream, event->mark);
    return CUDA_SUCCESS;
}

static CUresult observe(CUevent event)
{
    REQUIRE_HANDLE(event, EVENT);
    REQUIRE(!event->capture, CUDA_ERROR_CAPTURED_EVENT);
    TRY(capture_check_unsafe_call());
    return event->object.context->fault;
}

CUresult sim_cuEventQuery(CUevent event)
{
    TRY(observe(event));
    return mark_passed(event->mark) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult sim_cuEventSynchronize(CUevent event)
{
    TRY(observe(event));
    CUcontext context = event->object.context;
    mark_wait(event->mark);
    pool_note_sync(pool_of(context->device));
    return context->fault;
}

static bool has_time(CUevent event)
{
    return object_is(event, EVENT) && event->record && !(event->flags & CU_EVENT_DISABLE_TIMING);
}

CUresult sim_cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    REQUIRE(has_time(start) && has_time(end), CUDA_ERROR_INVALID_HANDLE);
    TRY(sim_cuEventQuery(start));
    TRY(sim_cuEventQuery(end));
    *milliseconds = (float)(int64_t)(end->time_ns - start->time_ns) / 1e6F;
    return CUDA_SUCCESS;
}

CUresult sim_cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    return sim_cuEventElapsedTime(milliseconds, start, end);
}
