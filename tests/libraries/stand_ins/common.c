#include "tests/libraries/stand_ins/common.h"

CUfunction stand_in_by_shape;
static struct job job;

static void load(void)
{
    job_load(&job);
    stand_in_by_shape = job_kernel(job, "stir_by_shape");
}

struct job stand_in_job(CUstream stream, CUdeviceptr output)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    return job_with(job_on(job, stream), output);
}

void stand_in_read(CUstream stream, CUdeviceptr output, CUdeviceptr input)
{
    if (input)
        job_absorb(stand_in_job(stream, output), input);
}

int stand_in_launch(CUstream stream, CUdeviceptr output, CUdeviceptr input, uint64_t salt)
{
    struct job own = stand_in_job(stream, output);
    CUstreamCaptureStatus status;

    /* Real libraries ask such things before every launch. */
    CHECK(cuStreamIsCapturing(stream, &status));
    CHECK(job_try(own, own.stir, STIR_ARGS(own, (uint32_t)salt)));
    stand_in_read(stream, output, input);
    return 0;
}

uint64_t stand_in_place(uint64_t address)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t met[64];
    static size_t count = 1;
    size_t place = 0;

    pthread_mutex_lock(&lock);
    EXPECT(count < sizeof met / sizeof *met);
    met[count] = address;
    while (met[place] != address)
        place++;
    count += place == count;
    pthread_mutex_unlock(&lock);
    return place;
}

uint64_t stand_in_scalar(int pointer_mode, const void *scalar, size_t size)
{
    return pointer_mode == POINTER_MODE_HOST ? hash_bytes(0, scalar, size)
                                             : stand_in_place((uintptr_t)scalar);
}

int stand_in_property(const char *variable, const char *usual, int which, int *value)
{
    const char *version = getenv(variable);

    if (!version)
        version = usual;
    *value = (int)strtol(which == 0 ? version : strchr(version, '.') + 1, NULL, 10);
    return 0;
}
