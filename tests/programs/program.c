/* Checks, buffers and jobs for the test programs. */
#include "tests/programs/program.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <sys/mman.h>
#include <time.h>

void check_result(CUresult result, const char *call, const char *file, int line)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "%s:%d: error %d from %s\n", file, line, result, call);
    exit(EXIT_FAILURE);
}

void check_truth(bool holds, const char *condition, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    exit(EXIT_FAILURE);
}

void show(const char *label, CUresult result)
{
    printf("%s: %d\n", label, result);
}

CUcontext open_device(int ordinal)
{
    CUdevice device;
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, ordinal));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    return context;
}

/* For a program that lies outside the build, which can only run on the simulated driver. */
static const void *stand_in_image(void)
{
    const char *(*get)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "sim_stand_in_image");
    EXPECT(get != NULL);
    return get();
}

const char *image_path(const char *name)
{
    static _Thread_local char path[PATH_MAX + 64];
    char program[PATH_MAX] = {0};
    EXPECT(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    snprintf(path, sizeof path, "%s/../programs/%s", dirname(program), name);
    return path;
}

const void *map_image(const char *name)
{
    FILE *file = fopen(image_path(name), "re");
    if (!file)
        return stand_in_image();
    fseek(file, 0, SEEK_END);
    const void *image = mmap(NULL, (size_t)ftell(file), PROT_READ, MAP_PRIVATE, fileno(file), 0);
    EXPECT(image != MAP_FAILED);
    fclose(file);
    return image;
}

const void *kernel_image(void)
{
    static _Thread_local const void *image;
    if (!image)
        image = map_image("kernels.fatbin");
    return image;
}

CUdeviceptr new_buffer(uint32_t salt)
{
    uint32_t words[WORDS];
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i * 2654435761U + salt;
    CUdeviceptr buffer;
    CHECK(cuMemAlloc(&buffer, BYTES));
    CHECK(cuMemcpyHtoD(buffer, words, BYTES));
    CHECK(cuCtxSynchronize());
    return buffer;
}

uint32_t *new_pinned(size_t words)
{
    void *memory;
    CHECK(cuMemHostAlloc(&memory, words * sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP));
    return memset(memory, 0, words * sizeof(uint32_t));
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    CHECK(cuStreamCreate(&stream, flags));
    return stream;
}

void set_remote_domain(CUstream stream)
{
    CUstreamAttrValue remote = {.memSyncDomain = CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE};
    CHECK(cuStreamSetAttribute(stream, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, &remote));
}

CUevent new_event(unsigned flags)
{
    CUevent event;
    CHECK(cuEventCreate(&event, flags));
    return event;
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

uint32_t hash_words(uint32_t hash, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = (hash << 5 | hash >> 27) * 16777619U + words[i];
    return hash;
}

void print_buffer(const char *label, CUdeviceptr buffer)
{
    uint32_t words[WORDS];
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpy((uintptr_t)words, buffer, BYTES));
    printf("%s: %08x\n", label, hash_words(0, words, WORDS));
}

uint64_t clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void outlast_timed_region(void)
{
    usleep(25000);
}

void spin_until(const uint32_t *flag, uint32_t value)
{
    uint64_t limit = clock_now_ns() + SPIN_LIMIT_NS;
    while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) < value) {
        EXPECT(clock_now_ns() < limit);
        usleep(20);
    }
}

struct job job_create(void)
{
    struct job job = {0};
    if (cuCtxGetCurrent(&job.context) != CUDA_SUCCESS || !job.context)
        job.context = open_device(0);
    job_load(&job);
    job.stream = new_stream(CU_STREAM_NON_BLOCKING);
    job.data = new_buffer(0);
    return job;
}

void job_load(struct job *job)
{
    job_load_image(job, kernel_image());
}

void job_load_image(struct job *job, const void *image)
{
    CHECK(cuModuleLoadData(&job->module, image));
    job->stir = job_kernel(*job, "stir");
    job->twist = job_kernel(*job, "twist");
    job->absorb = job_kernel(*job, "absorb");
}

struct job job_on(struct job job, CUstream stream)
{
    job.stream = stream;
    return job;
}

struct job job_with(struct job job, CUdeviceptr data)
{
    job.data = data;
    return job;
}

struct job job_sibling(struct job job, unsigned stream_flags, uint32_t salt)
{
    job.stream = new_stream(stream_flags);
    job.data = new_buffer(salt);
    return job;
}

CUfunction job_kernel(struct job job, const char *name)
{
    CUfunction function;
    CHECK(cuModuleGetFunction(&function, job.module, name));
    return function;
}

CUresult job_try(struct job job, CUfunction function, void **arguments)
{
    return cuLaunchKernel(function, BLOCKS, 1, 1, BLOCK, 1, 1, 0, job.stream, arguments, NULL);
}

CUlaunchConfig job_config(struct job job, CUlaunchAttribute *attributes, unsigned count)
{
    return (CUlaunchConfig){BLOCKS, 1, 1, BLOCK, 1, 1, 0, job.stream, attributes, count};
}

CUkernel new_library_kernel(const char *name)
{
    CUlibrary library;
    CUkernel kernel;
    CHECK(cuLibraryLoadData(&library, kernel_image(), NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, name));
    return kernel;
}

CUresult launch_shaped(struct job job, CUfunction function, CUlaunchConfig config)
{
    return cuLaunchKernelEx(&config, function, ARGS(&job.data, U32(WORDS)), NULL);
}

void launch_shaped_chain(struct job job, CUfunction function, CUlaunchConfig config)
{
    for (int i = 0; i < CHAIN; i++)
        CHECK(launch_shaped(job, function, config));
}

void job_chain(struct job job, uint32_t salt)
{
    for (uint32_t i = 0; i < CHAIN; i++)
        CHECK(job_try(job, i % 3 ? job.stir : job.twist, STIR_ARGS(job, salt + i)));
}

void job_absorb(struct job job, CUdeviceptr input)
{
    LAUNCH(job, job.absorb, &job.data, &input, U32(WORDS));
}

void job_follow(struct job later, struct job earlier, CUevent event)
{
    CHECK(cuEventRecord(event, earlier.stream));
    CHECK(cuStreamWaitEvent(later.stream, event, CU_EVENT_WAIT_DEFAULT));
}

void job_sync(struct job job)
{
    CHECK(cuStreamSynchronize(job.stream));
}

void job_print(struct job job)
{
    print_buffer("result", job.data);
}

void job_repeat(struct job job)
{
    FOR_STEPS (job, step) {
        job_chain(job, step);
    }
}
