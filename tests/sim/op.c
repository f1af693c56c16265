/* Runs operations. */
#include "tests/sim/op.h"

#include <setjmp.h>
#include <unistd.h>

#include "tests/sim/event.h"
#include "tests/sim/heap.h"
#include "tests/sim/module.h"

/* The kernel that this thread is running. */
static _Thread_local struct {
    jmp_buf abandon;
    CUresult fault;
} running;

struct op *op_create(enum op_type type, size_t data_bytes)
{
    void *memory;
    if (posix_memalign(&memory, _Alignof(struct op), sizeof(struct op) + data_bytes) != 0)
        abort();
    struct op *op = memset(memory, 0, sizeof *op + data_bytes);
    op->type = type;
    op->references = 1;
    return op;
}

struct op *op_share(struct op *op)
{
    op->references++;
    return op;
}

void op_release(struct op *op)
{
    if (--op->references)
        return;
    if (op->type == OP_ALLOCATE)
        heap_disown(op->block);
    free(op);
}

void op_replace(struct op **slot, struct op *op)
{
    op_release(*slot);
    *slot = op;
}

void kernel_uses(const void *address, size_t bytes, size_t alignment)
{
    pthread_mutex_lock(&driver_lock);
    if ((uintptr_t)address % alignment)
        running.fault = CUDA_ERROR_MISALIGNED_ADDRESS;
    else if (!heap_usable((uintptr_t)address, bytes))
        running.fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    pthread_mutex_unlock(&driver_lock);
    if (running.fault)
        longjmp(running.abandon, 1);
}

uint64_t kernel_pause(void)
{
    usleep(50);
    return now_ns();
}

static CUresult run_kernel(const struct op *op)
{
    const struct kernel_op *kernel = &op->kernel;
    REQUIRE(kernel->module->object.serial == kernel->module_serial, CUDA_ERROR_ILLEGAL_INSTRUCTION);
    struct launch launch = {kernel->shape, host_view(kernel->module->variables->base)};

    running.fault = CUDA_SUCCESS;
    pthread_mutex_unlock(&driver_lock);
    if (!setjmp(running.abandon))
        kernel->code->run(&launch, op->data);
    pthread_mutex_lock(&driver_lock);
    return running.fault;
}

static CUresult run_memset(const CUDA_MEMSET_NODE_PARAMS *set)
{
    size_t row_bytes = set->width * set->elementSize;
    for (size_t row = 0; row < set->height; row++) {
        CUdeviceptr start = set->dst + row * set->pitch;
        REQUIRE(heap_usable(start, row_bytes), CUDA_ERROR_ILLEGAL_ADDRESS);
        for (size_t offset = 0; offset < row_bytes; offset += set->elementSize)
            memcpy(host_view(start + offset), &set->value, set->elementSize);
    }
    return CUDA_SUCCESS;
}

static CUresult run_copy(const struct copy_op *copy)
{
    REQUIRE(copy->to_pageable || heap_usable(copy->to, copy->bytes), CUDA_ERROR_ILLEGAL_ADDRESS);
    REQUIRE(copy->from_pageable || heap_usable(copy->from, copy->bytes),
            CUDA_ERROR_ILLEGAL_ADDRESS);
    /* A program may poll a word that is being downloaded. */
    if (copy->bytes == sizeof(uint32_t) && (copy->to | copy->from) % sizeof(uint32_t) == 0)
        __atomic_store_n((uint32_t *)host_view(copy->to), *(uint32_t *)host_view(copy->from),
                         __ATOMIC_RELEASE);
    else
        memmove(host_view(copy->to), host_view(copy->from), copy->bytes);
    return CUDA_SUCCESS;
}

static void run_host(const struct host_op *host)
{
    pthread_mutex_unlock(&driver_lock);
    if (host->function)
        host->function(host->data);
    else
        host->callback(host->stream, CUDA_SUCCESS, host->data);
    pthread_mutex_lock(&driver_lock);
}

static void wait_for_value(const uint32_t *word, uint32_t value)
{
    while (!driver_exiting && (int32_t)(__atomic_load_n(word, __ATOMIC_ACQUIRE) - value) < 0) {
        pthread_mutex_unlock(&driver_lock);
        kernel_pause();
        pthread_mutex_lock(&driver_lock);
    }
}

CUresult op_run(const struct op *op)
{
    switch (op->type) {
    case OP_KERNEL:
        return run_kernel(op);
    case OP_MEMSET:
        return run_memset(&op->memset);
    case OP_COPY:
        return run_copy(&op->copy);
    case OP_HOST:
        run_host(&op->host);
        break;
    case OP_ALLOCATE:
    case OP_FREE:
        heap_set_dormant(op->block, op->type == OP_FREE);
        break;
    case OP_TIMESTAMP:
        event_stamp(op->timestamp.event, op->timestamp.record);
        break;
    case OP_WRITE_VALUE:
        __atomic_store_n((uint32_t *)host_view(op->word.address), op->word.value, __ATOMIC_RELEASE);
        break;
    case OP_WAIT_VALUE:
        wait_for_value(host_view(op->word.address), op->word.value);
        break;
    case OP_UPLOAD_GRAPH:
        pthread_mutex_unlock(&driver_lock);
        usleep(settings.upload_us);
        pthread_mutex_lock(&driver_lock);
        break;
    case OP_DELAY:
        pthread_mutex_unlock(&driver_lock);
        kernel_pause();
        pthread_mutex_lock(&driver_lock);
        break;
    case OP_EMPTY:
    case OP_RECORD_EVENT:
    case OP_WAIT_EVENT:
        break;
    }
    return CUDA_SUCCESS;
}
