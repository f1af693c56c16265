/* Fields that several of the dump's events share. */
#pragma once

#include "shim/report/json.h"
#include "tracker/kernel.h"
#include "tracker/memory/allocation.h"
#include "util/names.h"

/* An allocation, with the steps in which it was made and freed. Generation 0 stands for none. */
struct dated_allocation {
    struct allocation allocation;
    uint64_t allocated_step;
    uint64_t freed_step;
};

/* Call when the dump's header has been written: times count from then. */
void events_start(void);

/* `kernel` may be NULL in both. */
const char *events_kernel_name(const struct kernel *kernel, char out[READABLE_NAME_SIZE]);
void events_kernel(struct json *json, const char *key, const struct kernel *kernel);

const char *events_pool_name(enum pool_name pool);

/* Writes null if there is no stack. */
void events_stack(struct json *json, const char *key, const struct backtrace *stack);

void events_time(struct json *json, uint64_t time_ns);
void events_allocation(struct json *json, const char *key, const struct dated_allocation *dated);
