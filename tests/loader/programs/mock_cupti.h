/* A stand-in for CUPTI, with its names and numbers. It traces nothing, but checks its arguments. */
#pragma once

enum {
    KIND_KERNEL = 3,
    KIND_CONCURRENT_KERNEL = 10,
    KIND_OVERHEAD = 17,
    ERROR_INVALID_PARAMETER = 1,
    ERROR_INSUFFICIENT_PRIVILEGES = 35,
};

/* Any kind is refused while the variable CUPTI_REFUSES is set. A `config` must be its owner. */
int cuptiActivityEnable(int kind);
int cuptiActivityDisable(int kind);
int cuptiActivityEnableContext(void *context, int kind);
int cuptiActivityDisableContext(void *context, int kind);
int cuptiActivityEnable_v2(void *subscriber, int kind, void *config);
int cuptiActivityDisable_v2(void *subscriber, int kind, void *config);
int cuptiUnsubscribe(void *subscriber);
int cuptiFinalize(void);

/* A bit for each kind that is on in this copy of the library. */
unsigned mock_cupti_kinds(void);

/* linked_profiler.c, which is linked against the library, as PyTorch is. The third ends in a jump.
 */
int profiler_start(void);
int profiler_stop(void);
int profiler_jump_to_enable(int kind);
