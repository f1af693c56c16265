/* The exports: each is counted, may be made to fail, and runs under the driver's lock. */
#include <stdio.h>
#include <unistd.h>

#include "tests/sim/queue.h"

enum {
    LINGER_US = 100000
};

enum when {
    ANY_TIME,
    AFTER_INIT
};

enum entry_id {
#define ENTRY(name, ...) ID_##name,
#define VARIANT(...)
#include "tests/sim/api.def"
#undef ENTRY
#undef VARIANT
    ENTRY_COUNT
};

static CUresult enter(enum entry_id id, bool per_thread);
static CUresult leave(enum entry_id id, CUresult result);

/* cuGetProcAddress hands out the local names, which no preload can take over. */
#define EXPORT(symbol, name, per_thread, parameters, arguments) \
    static CUresult local_##symbol parameters                   \
    {                                                           \
        TRY(enter(ID_##name, per_thread));                      \
        return leave(ID_##name, sim_##name arguments);          \
    }                                                           \
    CUresult symbol parameters __attribute__((alias("local_" #symbol), visibility("default")));
#define ENTRY(name, version, when, parameters, arguments) \
    EXPORT(name, name, false, parameters, arguments)
#define VARIANT(name, suffix, parameters, arguments) \
    EXPORT(name##suffix, name, true, parameters, arguments)
#include "tests/sim/api.def"
#undef ENTRY
#undef VARIANT

static struct entry {
    const char *name;
    int version;
    enum when when;
    void *plain, *per_thread;
    uint64_t calls;
    bool may_fail;
    bool lingers;
} entries[ENTRY_COUNT] = {
#define ENTRY(symbol, since, time, ...)                                                         \
    [ID_##symbol].name = #symbol, [ID_##symbol].version = (since), [ID_##symbol].when = (time), \
    [ID_##symbol].plain = (void *)local_##symbol,
#define VARIANT(symbol, suffix, ...) [ID_##symbol].per_thread = (void *)local_##symbol##suffix,
#include "tests/sim/api.def"
};

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
bool driver_exiting;
_Thread_local struct caller caller;

static CUresult driver_state = CUDA_ERROR_NOT_INITIALIZED;
static bool forked; /* after cuInit: the streams' threads are gone, and the lock may be taken */

static bool has_base_name(const struct entry *entry, const char *base)
{
    size_t length = strcspn(entry->name, "_");
    return strncmp(entry->name, base, length) == 0 && !base[length];
}

static bool is_named(const struct entry *entry, const char *name)
{
    return strcmp(entry->name, name) == 0 || has_base_name(entry, name);
}

static void configure(void)
{
    settings_read();
    for (struct entry *entry = entries; entry < entries + ENTRY_COUNT; entry++) {
        entry->may_fail = is_named(entry, settings.fail.name);
        entry->lingers = is_named(entry, settings.lingering);
    }
}

static CUresult admit(struct entry *entry)
{
    uint64_t call = ++entry->calls;
    REQUIRE(entry->version <= settings.driver_version, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(!caller.is_stream, CUDA_ERROR_NOT_PERMITTED);
    if (entry->may_fail && call >= settings.fail.first && call <= settings.fail.last)
        return settings.fail.error;
    return entry->when == ANY_TIME ? CUDA_SUCCESS : driver_state;
}

static CUresult enter(enum entry_id id, bool per_thread)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure);
    REQUIRE(!forked, CUDA_ERROR_NOT_INITIALIZED);

    pthread_mutex_lock(&driver_lock);
    if (!caller.id)
        caller.id = next_serial();
    caller.per_thread_default = per_thread;
    CUresult result = admit(&entries[id]);
    return result == CUDA_SUCCESS ? result : leave(id, result);
}

static CUresult leave(enum entry_id id, CUresult result)
{
    pthread_mutex_unlock(&driver_lock);
    if (entries[id].lingers)
        usleep(LINGER_US);
    return result;
}

static void write_call_counts(const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file) {
        perror(path);
        return;
    }
    for (const struct entry *entry = entries; entry < entries + ENTRY_COUNT; entry++)
        if (entry->calls)
            fprintf(file, "%s %llu\n", entry->name, (unsigned long long)entry->calls);
    fclose(file);
}

static void shut_down(void)
{
    if (forked)
        return;
    pthread_mutex_lock(&driver_lock);
    driver_state = CUDA_ERROR_DEINITIALIZED;
    driver_exiting = !settings.exit_drops_work;
    if (driver_exiting && !caller.is_stream)
        queue_drain(NULL);
    if (settings.calls_file)
        write_call_counts(settings.calls_file);
    pthread_mutex_unlock(&driver_lock);
}

static void note_fork(void)
{
    forked = true;
}

CUresult sim_cuInit(unsigned flags)
{
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(settings.devices > 0, CUDA_ERROR_NO_DEVICE);
    if (driver_state == CUDA_ERROR_NOT_INITIALIZED) {
        driver_state = CUDA_SUCCESS;
        pthread_atfork(NULL, NULL, note_fork);
        atexit(shut_down);
    }
    return driver_state;
}

CUresult sim_cuDriverGetVersion(int *version)
{
    REQUIRE(version, CUDA_ERROR_INVALID_VALUE);
    *version = settings.driver_version;
    return CUDA_SUCCESS;
}

CUresult sim_cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                                 CUdriverProcAddressQueryResult *status)
{
    REQUIRE(name && function && version <= settings.driver_version &&
                flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
            CUDA_ERROR_INVALID_VALUE);
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    CUdriverProcAddressQueryResult found = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    *function = NULL;
    /* api.def lists the ABIs of one name from old to new. */
    for (const struct entry *entry = entries; entry < entries + ENTRY_COUNT; entry++) {
        if (!has_base_name(entry, name) || entry->version > settings.driver_version)
            continue;
        if (entry->version <= version)
            *function = per_thread && entry->per_thread ? entry->per_thread : entry->plain;
        found =
            *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    if (status)
        *status = found;
    return CUDA_SUCCESS;
}

CUresult sim_cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    TRY(sim_cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
