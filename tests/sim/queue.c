/* Runs each stream's work in order, on a thread of its own. */
#include "tests/sim/queue.h"

#include <signal.h>

#include "tests/sim/edges.h"
#include "tests/sim/stream.h"

struct work {
    uint64_t serial;
    struct mark after;
    bool is_graph;
    bool marked; /* someone may be waiting for it */
    struct work *prev, *next;
    size_t count;
    struct op *ops[];
};

static CUstream streams; /* with destroyed ones that still have work */
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static unsigned exclusive_drains;

static void await_progress(void)
{
    pthread_cond_wait(&progress, &driver_lock);
}

struct mark queue_mark(CUstream stream)
{
    if (!stream->queue.work)
        return (struct mark){0};
    struct work *last = stream->queue.work->prev;
    last->marked = true;
    return (struct mark){stream, last->serial};
}

bool mark_passed(struct mark mark)
{
    const struct work *first = mark.stream ? mark.stream->queue.work : NULL;
    return !first || first->serial > mark.serial;
}

void mark_wait(struct mark mark)
{
    while (!mark_passed(mark))
        await_progress();
}

static void run_first(CUstream stream)
{
    struct queue *queue = &stream->queue;
    struct work *work = queue->work;
    CUcontext context = stream->object.context;
    mark_wait(work->after);
    edges_begin(work->is_graph);
    for (size_t i = 0; i < work->count; i++) {
        CUresult fault = context->fault ? CUDA_SUCCESS : op_run(work->ops[i]);
        if (fault)
            context->fault = fault;
        op_release(work->ops[i]);
    }
    edges_end();
    DL_DELETE(queue->work, work);
    if (queue->length-- == settings.queue_depth || work->marked)
        pthread_cond_broadcast(&progress);
    free(work);
}

static void recycle(CUstream stream)
{
    DL_DELETE(streams, stream);
    pthread_cond_destroy(&stream->queue.wake);
    object_recycle(&stream->object);
}

static void *serve(void *argument)
{
    CUstream stream = argument;
    caller.is_stream = true;
    pthread_mutex_lock(&driver_lock);
    while (stream->queue.work || !stream->queue.closed) {
        if (stream->queue.work)
            run_first(stream);
        else
            pthread_cond_wait(&stream->queue.wake, &driver_lock);
    }
    recycle(stream);
    pthread_mutex_unlock(&driver_lock);
    return NULL;
}

static void start_thread(CUstream stream)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, stream) != 0)
        abort();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(thread, "sim-stream");
    pthread_detach(thread);
    stream->queue.has_thread = true;
}

void queue_open(CUstream stream)
{
    pthread_cond_init(&stream->queue.wake, NULL);
    DL_APPEND(streams, stream);
}

void queue_close(CUstream stream)
{
    stream->queue.closed = true;
    if (stream->queue.has_thread)
        pthread_cond_signal(&stream->queue.wake);
    else
        recycle(stream);
}

static struct work *append(CUstream stream, size_t count)
{
    struct work *work = must_allocate(sizeof *work + count * sizeof(struct op *));
    work->serial = next_serial();
    DL_APPEND(stream->queue.work, work);
    stream->queue.length++;
    if (!stream->queue.has_thread)
        start_thread(stream);
    pthread_cond_signal(&stream->queue.wake);
    return work;
}

void queue_push_wait(CUstream stream, struct mark mark)
{
    if (mark.stream != stream && !mark_passed(mark))
        append(stream, 0)->after = mark;
}

void queue_push_implicit_waits(CUstream stream)
{
    CUcontext context = stream->object.context;
    if (stream == context->legacy) {
        for (CUstream other = streams; other; other = other->next)
            if (other != stream && other->object.context == context && stream_is_blocking(other))
                queue_push_wait(stream, queue_mark(other));
    } else if (stream_is_blocking(stream) && context->legacy) {
        queue_push_wait(stream, queue_mark(context->legacy));
    }
}

static bool is_skipped(const struct op *op)
{
    return op->type == OP_EMPTY || (op->type == OP_KERNEL && settings.skip_kernels);
}

static void add(CUstream stream, struct op *const *ops, size_t count, bool is_graph)
{
    struct work *work = NULL;
    for (size_t i = 0; i < count; i++) {
        if (is_skipped(ops[i])) {
            op_release(ops[i]);
            continue;
        }
        if (!work)
            work = append(stream, count - i);
        work->is_graph = is_graph;
        work->ops[work->count++] = ops[i];
    }
}

static void push(CUstream stream, struct op *const *ops, size_t count, bool is_graph)
{
    while (exclusive_drains || stream->queue.length >= settings.queue_depth)
        await_progress();
    queue_push_implicit_waits(stream);
    stream->submitted += count;
    add(stream, ops, count, is_graph);
}

void queue_push_node(CUstream branch, struct op *op)
{
    add(branch, &op, 1, true);
}

void queue_push(CUstream stream, struct op *const *ops, size_t count)
{
    push(stream, ops, count, false);
}

void queue_push_graph(CUstream stream, struct op *const *ops, size_t count)
{
    push(stream, ops, count, true);
}

static bool is_busy(CUcontext context, uint64_t serial)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        if ((!context || stream->object.context == context) &&
            !mark_passed((struct mark){stream, serial}))
            return true;
    return false;
}

void queue_drain(CUcontext context)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        queue_mark(stream);
    for (uint64_t serial = next_serial(); is_busy(context, serial);)
        await_progress();
}

void queue_drain_exclusively(CUcontext context)
{
    exclusive_drains++;
    queue_drain(context);
    exclusive_drains--;
    pthread_cond_broadcast(&progress);
}
