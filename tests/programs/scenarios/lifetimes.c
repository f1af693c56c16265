/* Memory, code, streams and contexts that go away while work on them is held or cached. */
#include <sys/mman.h>

#include "tests/programs/scenarios.h"

enum {
    LIVES = 3
};

/* Uses scratch memory as the target of a memset, a copy and kernels, and leaves that work held. */
static void work_through(struct job job, CUdeviceptr scratch, uint32_t salt)
{
    CHECK(cuMemsetD32Async(scratch, salt, WORDS, job.stream));
    CHECK(cuMemcpyAsync(scratch, job.data, BYTES / 2, job.stream));
    job_chain(job_with(job, scratch), salt);
    job_absorb(job, scratch);
}

void lifetimes_free_with_work_held(void)
{
    struct job job = job_create();
    FOR_STEPS (job, step) {
        CUdeviceptr scratch;
        CHECK(cuMemAlloc(&scratch, BYTES));
        work_through(job, scratch, step);
        CHECK(cuMemFree(scratch));
    }
    job_print(job);
}

/* It is the newest allocation, and only ever one end of a copy. */
static void free_one_end(bool is_source)
{
    struct job job = job_create();
    CUdeviceptr newest = new_buffer(1);
    CUdeviceptr from = is_source ? newest : job.data;
    CUdeviceptr to = is_source ? job.data : newest;
    FOR_STEPS (job, step) {
        CHECK(cuMemcpyAsync(to, from, BYTES / 2, job.stream));
        job_chain(job, step);
    }
    print_buffer("target", to);
    CHECK(cuMemFree(newest));
    job_print(job);
}

void lifetimes_graph_ends_with_its_source(void)
{
    free_one_end(true);
}

void lifetimes_graph_ends_with_its_target(void)
{
    free_one_end(false);
}

/* The address comes back with another size, or as another kind of memory. */
void lifetimes_address_reused(void)
{
    struct job job = job_create();
    for (uint32_t life = 0; life < LIVES; life++) {
        CUdeviceptr scratch;
        size_t size = 2 * BYTES - 256 * life;
        if (life == 1)
            CHECK(cuMemAllocManaged(&scratch, size, CU_MEM_ATTACH_GLOBAL));
        else
            CHECK(cuMemAlloc(&scratch, size));
        FOR_STEPS (job, step) {
            work_through(job, scratch, 1);
        }
        CHECK(cuMemFree(scratch));
    }
    job_print(job);
}

static CUresult ask_device_pointer(CUdeviceptr address)
{
    CUdeviceptr answer = 0;
    CUresult result = cuPointerGetAttribute(&answer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address);
    EXPECT(result != CUDA_SUCCESS || answer == address);
    return result;
}

/* As Triton asks before each launch. The answer must not outlive the memory. */
void lifetimes_pointer_queries(void)
{
    const size_t size = 8 << 20;
    struct job job = job_create();
    uint32_t pageable = 0;
    for (uint32_t life = 0; life < LIVES; life++) {
        CUdeviceptr segment;
        CHECK(cuMemAlloc(&segment, size));
        FOR_STEPS (job, step) {
            CHECK(ask_device_pointer(segment + step * (size / STEPS)));
            job_chain(job, step);
        }
        show("pageable", ask_device_pointer((uintptr_t)&pageable));
        CHECK(cuMemFree(segment));
        show("freed", ask_device_pointer(segment + size / 2));
    }
    job_print(job);
}

void lifetimes_stream_ordered(void)
{
    struct job job = job_create();
    FOR_STEPS (job, step) {
        for (uint32_t i = 0; i < 2; i++) {
            CUdeviceptr scratch;
            CHECK(cuMemAllocAsync(&scratch, (size_t)BYTES * (1 + step % 3), job.stream));
            work_through(job, scratch, step + i);
            CHECK(cuMemFreeAsync(scratch, job.stream));
        }
    }
    job_print(job);
}

/* As an expandable segment does it: new physical memory behind the same address. */
void lifetimes_remapped(void)
{
    struct job job = job_create();
    CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 0};
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
    CUmemAccessDesc access = {device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t size;
    CUdeviceptr scratch;
    CHECK(cuMemGetAllocationGranularity(&size, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CHECK(cuMemAddressReserve(&scratch, size, 0, 0, 0));
    for (uint32_t life = 0; life < LIVES; life++) {
        CUmemGenericAllocationHandle physical;
        CHECK(cuMemCreate(&physical, size, &kind, 0));
        CHECK(cuMemMap(scratch, size, 0, physical, 0));
        CHECK(cuMemSetAccess(scratch, size, &access, 1));
        FOR_STEPS (job, step) {
            job_chain(job, step);
            work_through(job, scratch, life);
        }
        job_chain(job, life);
        CHECK(cuMemUnmap(scratch, size));
        CHECK(cuMemRelease(physical));
    }
    CHECK(cuMemAddressFree(scratch, size));
    job_print(job);
}

static void use_host_memory(struct job job, CUdeviceptr memory)
{
    struct job on_host = job_with(job, memory);
    FOR_STEPS (job, step) {
        job_chain(on_host, step);
    }
    job_chain(on_host, 1);
    job_absorb(job, memory);
}

void lifetimes_host_memory(void)
{
    struct job job = job_create();
    uint32_t *pinned = new_pinned(WORDS);
    use_host_memory(job, (uintptr_t)pinned);
    CHECK(cuMemFreeHost(pinned));

    void *own = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CUdeviceptr registered;
    CHECK(cuMemHostRegister(own, BYTES, CU_MEMHOSTREGISTER_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&registered, own, 0));
    use_host_memory(job, registered);
    CHECK(cuMemHostUnregister(own));
    job_print(job);
}

/* Kernels are asked for in an order that gives an old handle's value to another kernel. */
static const char *const reloaded[LIVES][3] = {
    {"stir", "twist", "stir_by_shape"},
    {"stir", "twist", "absorb"},
    {"twist", "stir_dependent", "stir"},
};

static void use_until_unload(struct job job, CUfunction functions[3])
{
    job.stir = functions[0];
    job.twist = functions[1];
    job_repeat(job);
    job_chain(job, 1);
}

void lifetimes_module_reloaded(void)
{
    struct job job = job_create();
    for (int life = 0; life < LIVES; life++) {
        CUfunction functions[3];
        CHECK(cuModuleLoadData(&job.module, kernel_image()));
        for (int i = 0; i < 3; i++)
            functions[(i + life) % 3] = job_kernel(job, reloaded[life][(i + life) % 3]);
        use_until_unload(job, functions);
        CHECK(cuModuleUnload(job.module));
    }
    job_print(job);
}

void lifetimes_library_reloaded(void)
{
    struct job job = job_create();
    for (int life = 0; life < LIVES; life++) {
        CUlibrary library;
        CUfunction functions[3];
        CHECK(cuLibraryLoadData(&library, kernel_image(), NULL, NULL, 0, NULL, NULL, 0));
        for (int i = 2; i >= 0; i--) {
            CUkernel kernel;
            CHECK(cuLibraryGetKernel(&kernel, library, reloaded[life][(i + life) % 3]));
            functions[(i + life) % 3] = (CUfunction)kernel;
        }
        CHECK(cuKernelGetFunction(&functions[1], (CUkernel)functions[1]));
        use_until_unload(job, functions);
        CHECK(cuLibraryUnload(library));
    }
    job_print(job);
}

void lifetimes_stream_destroyed(void)
{
    struct job job = job_create();
    for (unsigned life = 0; life < LIVES; life++) {
        job_repeat(job);
        job_chain(job, life);
        CHECK(cuStreamDestroy(job.stream));
        job_print(job);
        job.stream = new_stream(life % 2 ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
    }
}

static void outlive_context(CUresult (*end)(CUdevice))
{
    for (uint32_t life = 0; life < LIVES; life++) {
        open_device(0);
        struct job job = job_create();
        if (life != 1)
            job.stream = NULL;
        job_repeat(job);
        job_print(job);
        job_chain(job, life);
        CHECK(end(0));

        unsigned flags;
        int active;
        CHECK(cuDevicePrimaryCtxGetState(0, &flags, &active));
        printf("active: %d\n", active);
    }
}

void lifetimes_device_reset(void)
{
    outlive_context(cuDevicePrimaryCtxReset);
}

void lifetimes_context_released(void)
{
    outlive_context(cuDevicePrimaryCtxRelease);
}
