/* Gives held operations to the driver one by one. The caller has the baton. */
#pragma once

#include "shim/queue/op.h"
#include "shim/state/args.h"

void send_batch(const struct batch *batch, enum reason reason);

/* A kernel's arguments in the form that the program used, valid until the next call. */
void send_prepare_args(const struct op *op, struct driver_args *args);

/* Needs no baton. An upload's bytes are at `transfer->from`. */
CUresult send_transfer(enum op_kind kind, const struct transfer *transfer, CUstream stream);

/* Needs no baton. Accounts for launches that were sent one by one, or forwarded. */
void send_count_direct(uint32_t launches, enum reason reason);

/* How many operations have been sent one by one. It shows progress within a batch. */
uint64_t send_op_count(void);

/* From now on held work is dropped, since exit handlers are freeing what it refers to. */
void send_stop(void);
bool send_has_stopped(void);
