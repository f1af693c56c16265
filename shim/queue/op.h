/* One held operation, as it lies in the ring, and a batch of them. */
#pragma once

#include <stddef.h>

#include "shim/state/configs.h"
#include "shim/state/streams.h"

enum {
    BATCH_MAX_OPS = 1024
};

struct op {
    struct stream_state *lane;
    uint32_t size; /* up to the next operation */
    uint16_t data_size;
    uint8_t kind; /* enum op_kind */
    bool ends_batch;
    bool is_generic; /* this and the next count in a batch's last operation, for the whole batch */
    uint8_t reason;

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

/* Consecutive operations on one lane. */
struct batch {
    struct stream_state *lane;
    enum reason reason;
    bool is_generic; /* any graph with nodes of the same forms will do, whatever its kernels */
    uint64_t end;    /* its position in the ring */
    uint32_t count;
    uint32_t launches;
    const struct op **ops;
};
