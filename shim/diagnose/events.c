/* Fields that several of the dump's events share. */
#include "shim/diagnose/events.h"

#include "shim/state/backtrace.h"
#include "util/clock.h"

static const char *const KIND_NAMES[] = {
    [ALLOCATION_DEVICE] = "device",         [ALLOCATION_PITCHED] = "pitched",
    [ALLOCATION_MANAGED] = "managed",       [ALLOCATION_PINNED] = "pinned",
    [ALLOCATION_REGISTERED] = "registered", [ALLOCATION_POOL] = "pool",
    [ALLOCATION_MAPPED] = "mapped",         [ALLOCATION_IMPORTED] = "imported",
    [ALLOCATION_BLOCK] = "block",
};

static const char *const POOLS[POOL_NAMES] = {
    [POOL_PYTORCH] = "pytorch", [POOL_CUPY] = "cupy", [POOL_PROGRAM] = "program"};

static uint64_t start_ns;

void events_start(void)
{
    start_ns = clock_ns();
}

const char *events_kernel_name(const struct kernel *kernel, char out[READABLE_NAME_SIZE])
{
    return names_readable(kernel ? kernel->name : NULL, out);
}

void events_kernel(struct json *json, const char *key, const struct kernel *kernel)
{
    char name[READABLE_NAME_SIZE];

    json_string(json, key, kernel ? events_kernel_name(kernel, name) : NULL);
}

const char *events_pool_name(enum pool_name pool)
{
    return POOLS[pool];
}

void events_stack(struct json *json, const char *key, const struct backtrace *stack)
{
    if (!stack) {
        json_string(json, key, NULL);
        return;
    }
    json_open_object(json, key);
    backtrace_write(json, stack);
    json_close_object(json);
}

void events_time(struct json *json, uint64_t time_ns)
{
    json_number(json, "time_us", time_ns > start_ns ? (time_ns - start_ns) / NS_PER_US : 0);
}

static void write_moment(struct json *json, const char *key, const struct moment *moment,
                         uint64_t step)
{
    if (moment->time_ns == 0) {
        json_string(json, key, NULL);
        return;
    }
    json_open_object(json, key);
    json_number(json, "step", step);
    json_number(json, "thread", moment->thread);
    events_time(json, moment->time_ns);
    if (moment->capture != 0)
        json_bool(json, "in_capture", true);
    backtrace_write(json, moment->backtrace);
    json_close_object(json);
}

void events_allocation(struct json *json, const char *key, const struct dated_allocation *dated)
{
    const struct allocation *allocation = &dated->allocation;

    if (allocation->generation == 0) {
        json_string(json, key, NULL);
        return;
    }
    json_open_object(json, key);
    json_address(json, "base", allocation->base);
    json_number(json, "size", allocation->size);
    json_number(json, "generation", allocation->generation);
    json_bool(json, "live", allocation->live);
    json_string(json, "kind", KIND_NAMES[allocation->kind]);
    if (allocation->kind == ALLOCATION_BLOCK)
        json_string(json, "pool", POOLS[allocation->pool]);
    write_moment(json, "allocated", &allocation->allocated, dated->allocated_step);
    write_moment(json, "freed", &allocation->freed, dated->freed_step);
    json_close_object(json);
}
