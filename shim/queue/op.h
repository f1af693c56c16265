/* One held operation, as it lies in a ring, and a batch of them. */
#pragma once

#include <stddef.h>

#include "shim/state/configs.h"
#include "shim/state/streams.h"

enum {
    BATCH_MAX_OPS = 1024
};

/* op_class.c has a row for each. */
enum op_kind {
    OP_KERNEL,
    OP_MEMSET,
    OP_COPY,   /* device to device */
    OP_UPLOAD, /* from pageable host memory */
    OP_WRAP,   /* fills the end of the ring, and is never part of a batch */
};

#define TRANSFER_MAX_COUNT (UINT64_C(1) << 48)

/* It has no padding, so that memcmp compares it. */
struct transfer {
    CUdeviceptr to;
    uint64_t from; /* an address, or a memset's value */
    uint64_t bytes : 56;
    uint64_t element_size : 8; /* of a memset */
};

struct op {
    uint32_t size; /* up to the next operation */
    uint16_t data_size;
    uint8_t kind; /* enum op_kind */
    bool ends_batch;
    /* Those of a batch's last operation count for the whole batch. */
    uint8_t mode;   /* enum submit_mode */
    uint8_t reason; /* why it must go one by one, or REASON_NONE */

    /* From here to the end of the data every byte is written, so memcmp compares it. */
    union {
        struct {
            const struct config *config;
            uint32_t grid[3];
            uint32_t shared_bytes;
        } kernel;
        struct transfer transfer;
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

/* Consecutive operations on one stream. */
struct batch {
    struct stream_key stream;
    CUdevice device;
    enum submit_mode mode;
    enum reason reason;
    uint64_t end; /* its position in the ring */
    uint32_t count;
    uint32_t launches;
    const struct op **ops;
};

/* If so, any graph with nodes of the same forms will do, whatever its kernels. */
static inline bool batch_is_generic(const struct batch *batch)
{
    return batch->mode == SUBMIT_GENERIC_GRAPHS;
}
