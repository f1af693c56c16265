/* Created and default streams, and the small operations that go into them. */
#include "tests/sim/stream.h"

#include "tests/sim/capture.h"
#include "tests/sim/heap.h"
#include "tests/sim/pool.h"

static CUstream per_thread_streams;

static CUstream create(CUcontext context, unsigned flags)
{
    CUstream stream = object_create(STREAM, sizeof *stream, context);
    stream->flags = flags;
    queue_open(stream);
    return stream;
}

CUstream stream_branch(CUstream stream, size_t index)
{
    if (!stream->branches[index]) {
        stream->branches[index] = create(stream->object.context, CU_STREAM_NON_BLOCKING);
        object_retire(&stream->branches[index]->object);
    }
    return stream->branches[index];
}

void stream_destroy(CUstream stream)
{
    for (size_t i = 0; i < MOST_BRANCHES && stream->branches[i]; i++)
        queue_close(stream->branches[i]);
    capture_forget(stream);
    if (stream->owner)
        LL_DELETE2(per_thread_streams, stream, next_per_thread);
    object_retire(&stream->object);
    queue_close(stream);
}

static CUstream legacy_stream(CUcontext context)
{
    if (!context->legacy)
        context->legacy = create(context, CU_STREAM_DEFAULT);
    return context->legacy;
}

static CUstream per_thread_stream(CUcontext context)
{
    CUstream stream;
    for (stream = per_thread_streams; stream; stream = stream->next_per_thread)
        if (stream->owner == caller.id && stream->object.context == context)
            return stream;
    stream = create(context, CU_STREAM_DEFAULT);
    stream->owner = caller.id;
    LL_PREPEND2(per_thread_streams, stream, next_per_thread);
    return stream;
}

CUresult stream_resolve(CUstream *stream)
{
    if (!*stream)
        *stream = caller.per_thread_default ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (*stream == CU_STREAM_LEGACY || *stream == CU_STREAM_PER_THREAD) {
        CUcontext context;
        TRY(context_current(&context));
        *stream = *stream == CU_STREAM_LEGACY ? legacy_stream(context) : per_thread_stream(context);
    }
    REQUIRE_HANDLE(*stream, STREAM);
    return (*stream)->object.context->fault;
}

CUresult stream_use(CUstream *stream)
{
    TRY(stream_resolve(stream));
    return capture_check_use(*stream);
}

CUresult stream_submit(CUstream stream, struct op *op)
{
    if (stream->capture)
        return capture_op(stream, op);
    queue_push(stream, &op, 1);
    return CUDA_SUCCESS;
}

void stream_pay_for_launch(void)
{
    if (!settings.launch_ns)
        return;
    pthread_mutex_unlock(&driver_lock);
    for (uint64_t end = now_ns() + settings.launch_ns; now_ns() < end;)
        continue;
    pthread_mutex_lock(&driver_lock);
}

CUresult sim_cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
    *stream = create(context, flags);
    (*stream)->attributes[CU_LAUNCH_ATTRIBUTE_PRIORITY].priority = priority;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamCreate(CUstream *stream, unsigned flags)
{
    return sim_cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult sim_cuStreamDestroy_v2(CUstream stream)
{
    REQUIRE_HANDLE(stream, STREAM);
    stream_destroy(stream);
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    TRY(stream_resolve(&stream));
    *context = stream->object.context;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green)
{
    if (green)
        *green = NULL;
    return sim_cuStreamGetCtx(stream, context);
}

CUresult sim_cuStreamGetFlags(CUstream stream, unsigned *flags)
{
    TRY(stream_resolve(&stream));
    *flags = stream->flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetId(CUstream stream, unsigned long long *id)
{
    TRY(stream_resolve(&stream));
    *id = stream->object.serial;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetAttribute(CUstream stream, CUstreamAttrID id, CUstreamAttrValue *value)
{
    TRY(stream_resolve(&stream));
    REQUIRE((size_t)id < LENGTH(stream->attributes), CUDA_ERROR_INVALID_VALUE);
    *value = stream->attributes[id];
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamSetAttribute(CUstream stream, CUstreamAttrID id,
                                  const CUstreamAttrValue *value)
{
    TRY(stream_resolve(&stream));
    REQUIRE((size_t)id < LENGTH(stream->attributes), CUDA_ERROR_INVALID_VALUE);
    stream->attributes[id] = *value;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamCopyAttributes(CUstream to, CUstream from)
{
    TRY(stream_resolve(&to));
    TRY(stream_resolve(&from));
    memmove(to->attributes, from->attributes, sizeof to->attributes);
    return CUDA_SUCCESS;
}

/* Where the stream ends, for a caller that wants to know when it is idle. */
static CUresult observe(CUstream *stream, struct mark *end)
{
    TRY(stream_use(stream));
    TRY(capture_forbid_on(*stream));
    TRY(capture_check_unsafe_call());
    if (*stream == (*stream)->object.context->legacy)
        queue_push_implicit_waits(*stream);
    *end = queue_mark(*stream);
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamQuery(CUstream stream)
{
    struct mark end;
    TRY(observe(&stream, &end));
    return mark_passed(end) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult sim_cuStreamSynchronize(CUstream stream)
{
    struct mark end;
    TRY(observe(&stream, &end));
    CUcontext context = stream->object.context;
    mark_wait(end);
    pool_note_sync(pool_of(context->device));
    return context->fault;
}

static CUresult submit_host(CUstream stream, struct host_op host)
{
    REQUIRE(host.function || host.callback, CUDA_ERROR_INVALID_VALUE);
    TRY(stream_use(&stream));
    if (host.callback)
        TRY(capture_forbid_on(stream));
    struct op *op = op_create(OP_HOST, 0);
    op->host = host;
    return stream_submit(stream, op);
}

CUresult sim_cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    return submit_host(stream, (struct host_op){.function = function, .data = data});
}

CUresult sim_cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data,
                                 unsigned flags)
{
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    return submit_host(stream,
                       (struct host_op){.callback = callback, .stream = stream, .data = data});
}

static CUresult submit_word(CUstream stream, enum op_type type, CUdeviceptr address, uint32_t value)
{
    TRY(stream_use(&stream));
    REQUIRE(address % sizeof value == 0 && heap_usable(address, sizeof value),
            CUDA_ERROR_INVALID_VALUE);
    struct op *op = op_create(type, 0);
    op->word.address = address;
    op->word.value = value;
    return stream_submit(stream, op);
}

CUresult sim_cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                     unsigned flags)
{
    REQUIRE(flags == CU_STREAM_WRITE_VALUE_DEFAULT, CUDA_ERROR_NOT_SUPPORTED);
    return submit_word(stream, OP_WRITE_VALUE, address, value);
}

CUresult sim_cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                    unsigned flags)
{
    REQUIRE(flags == CU_STREAM_WAIT_VALUE_GEQ, CUDA_ERROR_NOT_SUPPORTED);
    return submit_word(stream, OP_WAIT_VALUE, address, value);
}
