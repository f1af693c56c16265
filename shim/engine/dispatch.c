#include "shim/engine/dispatch.h"

#include "shim/engine/builder.h"
#include "shim/engine/driver.h"
#include "shim/engine/faults.h"
#include "shim/engine/flush.h"
#include "shim/engine/forget.h"
#include "shim/engine/gate.h"
#include "shim/engine/hold.h"
#include "shim/engine/send.h"
#include "shim/watch/heap.h"

/* A larger one would cost more to copy twice than holding it saves. */
enum {
    LARGEST_UPLOAD = 16 << 10
};

static void learn(const struct launch *launch, CUcontext context, uint64_t epoch)
{
    struct config_key key;
    const void *buffer;

    lanes_learn(launch->stream);
    if (launch->is_unsupported || !hold_make_key(&key, launch, context, &buffer))
        return;
    configs_learn(&key, launch->shared_bytes, epoch);
    if (configs_are_full()) {
        flush_and_pause(launch->cause);
        forget_everything("too many launch configurations");
        flush_resume();
    }
}

static CUresult forward_once(const struct launch *launch)
{
    builder_keep_off();

    CUresult result = launch->forward(launch);

    builder_allow();
    return result;
}

static CUresult forward(const struct launch *launch, CUcontext context, enum reason reason)
{
    uint64_t epoch = gate_epoch();

    flush_for_launch(launch->cause, launch->stream);

    CUresult result = forward_once(launch);

    /* A first launch loads code and may grow the stack. */
    if (result == CUDA_ERROR_OUT_OF_MEMORY && forget_graphs())
        result = forward_once(launch);
    send_count_direct(1, reason);
    if (result != CUDA_SUCCESS)
        return faults_check(result);
    faults_note_launch(launch->handle);
    if (reason == REASON_FIRST_LAUNCH)
        learn(launch, context, epoch);
    return result;
}

CUresult dispatch_launch(const struct launch *launch)
{
    CUcontext context = driver_current_context();
    enum reason reason = hold_launch(launch, context);

    if (reason != REASON_NONE)
        return forward(launch, context, reason);
    faults_note_launch(launch->handle);
    return CUDA_SUCCESS;
}

/* Only in plain memory of its own context is a transfer sure to be accepted, and its node sure to
 * take a patch. */
static bool is_device_range(uint64_t address, uint64_t bytes, CUcontext context)
{
    struct allocation found;

    return heap_find_live(address, &found) && bytes <= found.base + found.size - address &&
           (found.kind == ALLOCATION_DEVICE || found.kind == ALLOCATION_PITCHED) &&
           found.context == context;
}

/* Memory that the driver knows is read in stream order, so it cannot be copied now. */
static bool is_pageable(uint64_t address)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;

    return address &&
           driver.cuPointerGetAttributes(1, &attribute, (void *[]){&type}, address) ==
               CUDA_SUCCESS &&
           type == 0;
}

static bool has_sound_source(enum op_kind kind, const struct transfer *transfer, CUcontext context)
{
    if (kind == OP_MEMSET)
        return transfer->to % transfer->element_size == 0;
    if (kind == OP_UPLOAD)
        return transfer->bytes <= LARGEST_UPLOAD && is_pageable(transfer->from);
    return is_device_range(transfer->from, transfer->bytes, context);
}

bool dispatch_transfer(enum op_kind kind, const struct transfer *transfer, CUstream stream)
{
    CUcontext context = driver_current_context();

    return gate_reason() == REASON_NONE && transfer->bytes > 0 &&
           is_device_range(transfer->to, transfer->bytes, context) &&
           has_sound_source(kind, transfer, context) &&
           hold_transfer(kind, transfer, stream, context) == REASON_NONE;
}
