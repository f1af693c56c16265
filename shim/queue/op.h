/* One held operation, as it lies in a ring, and a batch of them. */
#pragma once

#include <stddef.h>

#include "shim/state/configs.h"
#include "shim/state/streams.h"

enum {
    BATCH_MAX_OPS = 1024,
    /* The streams of one queue. By default the driver gives a device as many hardware queues. */
    STREAM_SLOTS = 8,
    NO_SLOT = STREAM_SLOTS,
};

/* Visits the slots whose bits are set in `mask`. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH_SLOT(slot, mask)                                              \
    for (unsigned slot, slot##s_left = (mask);                                 \
         slot##s_left && (slot = (unsigned)__builtin_ctz(slot##s_left), true); \
         slot##s_left &= slot##s_left - 1)
// NOLINTEND(bugprone-macro-parentheses)

/* op_class.c has a row for each. */
enum op_kind {
    OP_KERNEL,
    OP_MEMSET,
    OP_COPY,            /* device to device */
    OP_UPLOAD,          /* from pageable host memory */
    OP_PINNED_UPLOAD,   /* from pinned host memory */
    OP_PINNED_DOWNLOAD, /* to it */
    OP_HOST_FUNCTION,
    OP_FREES,  /* stream-ordered; its data are their addresses */
    OP_RECORD, /* the kinds from here on concern events */
    OP_WAIT,
    OP_DESTROY_EVENT,
    OP_WRAP, /* fills the end of the ring, and is never part of a batch */
};

#define TRANSFER_MAX_COUNT (UINT64_C(1) << 48)

/* It has no padding, so that memcmp compares it. */
struct transfer {
    CUdeviceptr to;
    uint64_t from; /* an address, or a memset's value */
    uint64_t bytes : 56;
    uint64_t element_size : 8; /* of a memset */
};

/* Until its batch is closed, a record may gain waits and may die. */
struct event_op {
    CUevent handle;
    /* In operations: from a record to its last wait, or from a wait back to its record. 0 if they
     * were never in one open batch. */
    uint32_t distance;
    bool is_live; /* a record that has been neither overwritten nor destroyed */
};

struct op {
    uint32_t size; /* up to the next operation */
    uint16_t data_size;
    uint8_t kind; /* enum op_kind */
    uint8_t slot; /* of its stream in the queue */
    bool ends_batch;
    /* Those of a batch's last operation count for the whole batch. */
    uint8_t mode;   /* enum submit_mode */
    uint8_t reason; /* why it must go one by one, or REASON_NONE */

    /* For a node, every byte from here to the end of the data is written, so memcmp compares it. */
    union {
        struct {
            const struct config *config;
            uint32_t grid[3];
            uint32_t shared_bytes;
        } kernel;
        struct transfer transfer;
        struct event_op event;
        struct {
            CUhostFn function;
            void *data;
        } host;
        struct {
            bool trims; /* their pools are to shrink, as they would have at an earlier sync */
        } frees;
    };
    unsigned char data[]; /* a kernel's arguments, or an upload's bytes */
};

_Static_assert(sizeof((struct op *)0)->kernel == sizeof(struct transfer), "a byte is unwritten");
_Static_assert(offsetof(struct op, data) == sizeof(struct op), "the data must follow at once");

static inline const void *op_payload(const struct op *op)
{
    return &op->transfer;
}

static inline size_t op_payload_size(const struct op *op)
{
    return sizeof op->transfer + op->data_size;
}

static inline bool op_concerns_event(const struct op *op)
{
    return op->kind >= OP_RECORD;
}

/* Nobody can tell whether such a record was made. */
static inline bool op_is_void(const struct op *op)
{
    return op->kind == OP_RECORD && !op->event.is_live && op->event.distance == 0;
}

struct branches;

/* Consecutive operations of one queue, or the nodes among them. */
struct batch {
    struct stream_key stream;        /* that of its graph */
    const struct branches *branches; /* NULL if the graph is a chain */
    CUdevice device;
    enum submit_mode mode;
    enum reason reason;
    uint64_t end; /* its position in the ring */
    uint32_t count;
    uint32_t launches;
    bool is_mixed; /* it has events, or several streams */
    const struct op **ops;
};

/* If so, any graph with nodes of the same forms will do, whatever its kernels. */
static inline bool batch_is_generic(const struct batch *batch)
{
    return batch->mode == SUBMIT_GENERIC_GRAPHS;
}
