/* Reads the SIM_* environment variables. */
#include <stdio.h>

#include "tests/sim/sim.h"

struct settings settings;

static void refuse(const char *name)
{
    fprintf(stderr, "simulated driver: bad value in %s\n", name);
    abort();
}

static uint64_t number(const char *name, uint64_t usual, uint64_t lowest, uint64_t highest)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return usual;
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (*end || value < lowest || value > highest)
        refuse(name);
    return value;
}

static const char *name_in(const char *variable)
{
    const char *name = getenv(variable);
    return name ? name : "";
}

/* NAME:N, NAME:N+, and either with :CODE. */
static void read_failure(const char *text)
{
    size_t length = strcspn(text, ":");
    if (!text[length] || length >= sizeof settings.fail.name)
        refuse("SIM_FAIL");
    memcpy(settings.fail.name, text, length);

    char *rest;
    settings.fail.first = settings.fail.last = strtoull(text + length + 1, &rest, 10);
    if (*rest == '+') {
        settings.fail.last = UINT64_MAX;
        rest++;
    }
    settings.fail.error = CUDA_ERROR_OUT_OF_MEMORY;
    if (*rest == ':')
        settings.fail.error = (CUresult)strtoul(rest + 1, &rest, 10);
    if (*rest || !settings.fail.first)
        refuse("SIM_FAIL");
}

void settings_read(void)
{
    settings = (struct settings){
        .driver_version = (int)number("SIM_DRIVER_VERSION", 13000, 11030, 99000),
        .devices = (int)number("SIM_DEVICES", 1, 0, MAX_DEVICES),
        .memory_bytes = number("SIM_MEMORY_MB", 16384, 1, 1 << 20) << 20,
        .queue_depth = number("SIM_QUEUE_DEPTH", 1024, 1, UINT32_MAX),
        .launch_ns = number("SIM_LAUNCH_NS", 0, 0, UINT32_MAX),
        .upload_us = (unsigned)number("SIM_UPLOAD_US", 10, 0, 1000000),
        .exit_drops_work = number("SIM_EXIT_DROPS_WORK", 0, 0, 1),
        .instantiate_waits = number("SIM_INSTANTIATE_WAITS", 0, 0, 1),
        .skip_kernels = number("SIM_SKIP_KERNELS", 0, 0, 1),
        .host_page_tables = number("SIM_HOST_PAGE_TABLES", 0, 0, 1),
        .calls_file = getenv("SIM_CALLS"),
        .lingering = name_in("SIM_LINGER"),
        .wrong_in_graph = name_in("SIM_WRONG_IN_GRAPH"),
    };
    const char *failure = getenv("SIM_FAIL");
    if (failure && *failure)
        read_failure(failure);
}
