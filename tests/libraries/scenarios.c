/* Usage: library_scenarios NAME. What the random mix does not reach. These need the stand-ins. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "tests/libraries/libraries.h"
#include "tests/libraries/matmul.h"
#include "tests/libraries/plans.h"
#include "tests/libraries/scenarios.h"
#include "tests/loader/programs/scenario.h"
#include "tests/programs/team.h"

static const float one = 1;
static struct job job;
static struct blas *blas;
static CUdeviceptr input;

static struct blas *new_handle(CUstream stream)
{
    struct blas *handle;

    EXPECT(cublasCreate_v2(&handle) == 0 && cublasSetStream_v2(handle, stream) == 0);
    return handle;
}

/* cgshim looks for the libraries once a program has made some launches. */
static void start(void)
{
    job = job_create();
    input = new_buffer(1);
    blas = new_handle(job.stream);
    for (uint32_t i = 0; i < 12; i++)
        job_chain(job, i);
    job_sync(job);
}

static void scale(int n)
{
    int worst = 0;

    for (int i = 0; i < REPEATS; i++)
        worst |= cublasSscal_v2(blas, n, &one, job.data, 1);
    printf("status %d\n", worst);
    job_print(job);
}

static void steady(void)
{
    start();
    FOR_STEPS(job, step)
    for (int n = 1; n <= CALLS_PER_STEP; n++)
        EXPECT(cublasSaxpy_v2(blas, n, &one, input, 1, job.data, 1) == 0);
    job_print(job);
}

/* For the quirks of the stand-in's cublasSscal. Each call comes back after a larger one, or a
 * smaller. */
static void three_sizes(void)
{
    start();
    scale(8);
    scale(16);
    scale(8);
    scale(4);
    scale(16);
}

static void steady_scaling(void)
{
    start();
    for (int i = 0; i < 10; i++)
        scale(8);
}

static void new_limit(void)
{
    start();
    scale(8);
    CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
    scale(8);
}

static void one_call(void)
{
    int worst = 0;

    start();
    for (int i = 0; i < REPEATS; i++)
        worst |= cublasSaxpy_v2(blas, 8, &one, input, 1, job.data, 1);
    printf("status %d\n", worst);
    job_print(job);
}

/* Each call is empty or invalid, and returns before it needs a scalar. */
static void unread_scalars(void)
{
    void *nowhere = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct lt_matmul *matmul;
    struct lt_layout *empty;

    start();
    /* That it could be read earlier means nothing. */
    for (int i = 0; i < REPEATS; i++)
        EXPECT(cublasSaxpy_v2(blas, 8, nowhere, input, 1, job.data, 1) == 0);
    EXPECT(mprotect(nowhere, 1, PROT_NONE) == 0);
    EXPECT(cublasLtMatmulDescCreate(&matmul, COMPUTE_32F, CUDA_R_32F) == 0);
    EXPECT(cublasLtMatrixLayoutCreate(&empty, CUDA_R_32F, 0, 0, 1) == 0);
    for (int i = 0; i < REPEATS; i++) {
        EXPECT(cublasSscal_v2(blas, 0, nowhere, job.data, 1) == 0);
        EXPECT(cublasSaxpy_v2(blas, 8, nowhere, input, 1, 0, 1) == STATUS_INVALID_VALUE);
        EXPECT(cublasLtMatmul(blas, matmul, nowhere, input, empty, input, empty, nowhere, job.data,
                              empty, job.data, empty, NULL, 0, 0, job.stream) == 0);
    }
    EXPECT(cublasLtMatmulDescDestroy(matmul) == 0 && cublasLtMatrixLayoutDestroy(empty) == 0);
    job_print(job);
}

/* The same two settings leave a workspace in one order, and none in the other. */
static void setters_in_either_order(void)
{
    start();
    for (int turn = 0; turn < 4; turn++) {
        if (turn % 2 == 0)
            EXPECT(cublasSetStream_v2(blas, job.stream) == 0);
        EXPECT(cublasSetWorkspace_v2(blas, input, BYTES) == 0);
        if (turn % 2 == 1)
            EXPECT(cublasSetStream_v2(blas, job.stream) == 0);
        scale(8);
    }
}

static void own_capture(void)
{
    CUgraph graph;
    CUgraphExec exec;

    start();
    scale(8);
    CHECK(cuStreamBeginCapture(job.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < REPEATS; i++)
        EXPECT(cublasSscal_v2(blas, 8, &one, job.data, 1) == 0);
    CHECK(cuStreamEndCapture(job.stream, &graph));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    CHECK(cuGraphLaunch(exec, job.stream));
    scale(8);
}

static void run_member(const struct member *member)
{
    struct blas *handle = new_handle(member->job.stream);

    for (int i = 0; i < REPEATS * 4; i++) {
        EXPECT(cublasSetMathMode(handle, i % 2) == 0);
        EXPECT(cublasSaxpy_v2(handle, 8, &one, input, 1, member->job.data, 1) == 0);
    }
    job_sync(member->job);
    EXPECT(cublasDestroy_v2(handle) == 0);
}

/* More threads come and go than a budget of 1 MiB could hold the caches of. */
static void threads(void)
{
    struct team team = {0};

    start();
    for (uint32_t i = 0; i < THREADS; i++)
        team_add(&team, job_sibling(job, CU_STREAM_NON_BLOCKING, i));
    for (int i = 0; i < TEAMS; i++)
        team_run(&team, run_member);
    team_print(&team);
}

static void sweep(int first, int count, int times)
{
    for (int time = 0; time < times; time++)
        for (int n = first; n < first + count; n++)
            EXPECT(cublasSscal_v2(blas, n, &one, job.data, 1) == 0);
    job_print(job);
}

static void large_step(void)
{
    start();
    sweep(1, LARGE_STEP, 8);
}

/* The second step's calls must take the place of the first's. */
static void changing_step(void)
{
    start();
    sweep(1, LARGE_STEP, 3);
    sweep(1 + LARGE_STEP, SMALL_STEP, 40);
}

static void never_repeats(void)
{
    start();
    sweep(1, NEVER_REPEATED, 1);
}

/* As in the layers of a model whose shapes never repeat. */
static void brief_repeats(void)
{
    start();
    for (int n = 1; n <= NEVER_REPEATED / BRIEF_REPEATS; n++)
        for (int layer = 0; layer < BRIEF_REPEATS; layer++)
            EXPECT(cublasSscal_v2(blas, n, &one, job.data, 1) == 0);
    job_print(job);
}

/* Calls that launch nothing. */
static void outlast_backoff(void)
{
    for (int i = 0; i < LONGER_THAN_BACKOFF; i++)
        EXPECT(cublasSscal_v2(blas, 0, &one, job.data, 1) == 0);
}

/* The setter in the back-off is not seen, so the last two turns look alike. They are in one loop,
 * since a key holds the place of the caller's frame. */
static void setter_during_backoff(void)
{
    start();
    for (int turn = 0; turn < 4; turn++) {
        if (turn == 2)
            sweep(9, UNTIL_BACKOFF, 1);
        EXPECT(cublasSetMathMode(blas, turn == 2) == 0);
        if (turn == 2)
            outlast_backoff();
        scale(8);
    }
}

static void long_loop(void)
{
    start();
    sweep(1, UNTIL_BACKOFF, 1);
    outlast_backoff();
    sweep(1, LONG_LOOP, 5);
}

static void through_dlsym(void)
{
    void *library = dlopen("libcublas.so.13", RTLD_LAZY);
    __typeof__(cublasSscal_v2) *scal = (__typeof__(scal))dlsym(library, "cublasSscal_v2");
    __typeof__(cublasSetMathMode) *set = (__typeof__(set))dlsym(RTLD_DEFAULT, "cublasSetMathMode");

    if (!scal || !set)
        exit(EXIT_FAILURE);
    EXPECT(!dlsym(library, "cublasNoSuchFunction") && dlerror());
    EXPECT(!dlsym(library, "job_create"));
    start();
    for (int mode = 0; mode < 2; mode++) {
        EXPECT(set(blas, mode) == 0);
        for (int i = 0; i < REPEATS; i++)
            EXPECT(scal(blas, 8, &one, job.data, 1) == 0);
    }
    job_print(job);
}

/* Only the benchmark's build has these functions. */
static bool switch_with(const char *name)
{
    void (*function)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, name);

    if (function)
        function();
    return function;
}

static void switched(void)
{
    start();
    scale(8);
    switch_with("cgshim_bench_make_calls");
    scale(8);
    if (switch_with("cgshim_bench_drop_calls"))
        EXPECT(cublasSscal_v2(blas, 8, &one, job.data, 1) == 0);
    switch_with("cgshim_bench_skip_calls");
    scale(8);
}

/* PLUGIN names it. Its first call comes before any of the program's could notice it. */
static void plugin(void)
{
    start();
    scale(8);

    void *library = dlopen(getenv("PLUGIN"), RTLD_LAZY);
    int (*change)(struct blas *, int) = (__typeof__(change))dlsym(library, "plugin_change");

    for (int value = 1; value <= 2; value++) {
        EXPECT(change && change(blas, value) == 0);
        scale(8);
    }
    EXPECT(dlclose(library) == 0 && !dlopen(getenv("PLUGIN"), RTLD_LAZY | RTLD_NOLOAD));
    scale(8);
}

/* The plugin has gone again before the program's next call. */
static void passing_plugin(void)
{
    start();
    scale(8);

    void *library = dlopen(getenv("PLUGIN"), RTLD_LAZY);
    int (*change)(struct blas *, int) = (__typeof__(change))dlsym(library, "plugin_change");

    EXPECT(change && change(blas, 1) == 0 && dlclose(library) == 0);
    scale(8);
}

static void query_and_multiply(int times, float alpha_step)
{
    for (int i = 0; i < times; i++) {
        const float alpha = 1 + alpha_step * (float)i;
        struct product product = {&alpha, &one, input, input, job.data, 0};

        EXPECT(multiply(blas, job.stream, product) == 0);
    }
    job_print(job);
}

static void new_descriptors(void)
{
    start();
    query_and_multiply(REPEATS + 1, 0);
}

static void only_queries_repeat(void)
{
    start();
    query_and_multiply(NEVER_REPEATED, 1);
    query_and_multiply(REPEATS, 0);
}

/* The descriptor stays the same, and what it points at does not. */
static void emulation_descriptor(void)
{
    static uint64_t emulation;
    struct lt_matmul *matmul;
    struct lt_layout *layout;

    start();
    EXPECT(cublasLtMatmulDescCreate(&matmul, COMPUTE_32F, CUDA_R_32F) == 0);
    EXPECT(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, 4, 4, 4) == 0);
    for (int turn = 0; turn < 3; turn++, emulation++) {
        for (int i = 0; i < REPEATS; i++)
            EXPECT(cublasLtMatmul(blas, matmul, &one, input, layout, input, layout, &one, job.data,
                                  layout, job.data, layout, NULL, 0, 0, job.stream) == 0);
        EXPECT(cublasLtMatmulDescSetAttribute(matmul, MATMUL_EMULATION_DESCRIPTOR,
                                              &(void *){&emulation}, sizeof(void *)) == 0);
    }
    EXPECT(cublasLtMatmulDescDestroy(matmul) == 0 && cublasLtMatrixLayoutDestroy(layout) == 0);
    job_print(job);
}

struct convolution {
    struct dnn *handle;
    struct dnn_descriptor *plan;
    uint64_t ids[3], pointers[3], workspace, shape;
    bool is_unfinished;
};

/* With a new variant pack each time, as PyTorch does it. */
static void convolve(const struct convolution *work)
{
    for (int i = 0; i < REPEATS; i++) {
        struct dnn_descriptor *pack;

        EXPECT(cudnnBackendCreateDescriptor(VARIANT_PACK_DESCRIPTOR, &pack) == 0);
        EXPECT(cudnnBackendSetAttribute(pack, PACK_DATA_POINTERS, 0, 3, work->pointers) == 0);
        EXPECT(cudnnBackendSetAttribute(pack, PACK_UNIQUE_IDS, 0, 3, work->ids) == 0);
        EXPECT(cudnnBackendSetAttribute(pack, PACK_WORKSPACE, 0, 1, &work->workspace) == 0);
        EXPECT(!work->shape ||
               cudnnBackendSetAttribute(pack, PACK_OVERRIDE_SHAPES, 0, 1, &work->shape) == 0);
        EXPECT(work->is_unfinished || cudnnBackendFinalize(pack) == 0);
        EXPECT((cudnnBackendExecute(work->handle, work->plan, pack) != 0) == work->is_unfinished);
        EXPECT(cudnnBackendDestroyDescriptor(pack) == 0);
    }
    job_print(job);
}

static struct dnn *new_dnn_handle(void)
{
    struct dnn *handle;

    EXPECT(cudnnCreate(&handle) == 0 && cudnnSetStream(handle, job.stream) == 0);
    return handle;
}

/* Host memory that the driver maps, as it does a device's. */
static float *new_mapped_float(void)
{
    CUmemLocation host = {.type = CU_MEM_LOCATION_TYPE_HOST_NUMA};
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = host};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr address;
    size_t size;

    CHECK(cuMemGetAllocationGranularity(&size, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CHECK(cuMemAddressReserve(&address, size, 0, 0, 0));
    CHECK(cuMemCreate(&memory, size, &kind, 0));
    CHECK(cuMemMap(address, size, 0, memory, 0));
    CHECK(cuMemSetAccess(address, size,
                         &(CUmemAccessDesc){host, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    return (float *)address;
}

static void convolutions(void)
{
    static _Alignas(8) float by_value[2];

    start();

    float *shared[] = {(float *)new_pinned(1), new_mapped_float()};
    struct convolution work = {.handle = new_dnn_handle(),
                               .plan = new_plan(1),
                               .pointers = {job.data, input, (uintptr_t)&by_value[1]}};

    convolve(&work);
    by_value[1] = 2;
    convolve(&work);
    work.ids[2] = 1;
    convolve(&work);
    work.workspace = input;
    convolve(&work);
    work.pointers[1] = job.data;
    convolve(&work);
    EXPECT(cudnnBackendDestroyDescriptor(work.plan) == 0 && new_plan(2) == work.plan);
    convolve(&work);

    /* None of these can be skipped. */
    work.is_unfinished = true;
    convolve(&work);
    work.is_unfinished = false;
    for (work.shape = 1; work.shape <= 2; work.shape++)
        convolve(&work);
    work.shape = 0;
    for (int i = 0; i < 4; i++) {
        work.pointers[2] = (uintptr_t)shared[i / 2];
        *shared[i / 2] = (float)i;
        convolve(&work);
    }
}

static void batch_norm(void)
{
    struct dnn_tensor tensors[3] = {{TENSOR_DOUBLE, 4, {2, 2, 2, 2}, {8, 4, 2, 1}}};
    double scalars[] = {1, 0, 1e-5};

    start();

    struct dnn *handle = new_dnn_handle();

    tensors[1] = tensors[2] = tensors[0];
    for (int turn = 0; turn < BATCH_NORMS; turn++) {
        for (int i = 0; i < REPEATS; i++)
            EXPECT(cudnnBatchNormalizationForwardInference(
                       handle, 1, &scalars[0], &scalars[1], &tensors[0], input, &tensors[1],
                       job.data, &tensors[2], input, input, input, input, scalars[2]) == 0);
        if (turn < 3)
            scalars[turn] += 1;
        else
            tensors[turn % 3].strides[3]++;
    }
    job_print(job);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"steady", steady},
        {"three_sizes", three_sizes},
        {"new_limit", new_limit},
        {"one_call", one_call},
        {"unread_scalars", unread_scalars},
        {"setters_in_either_order", setters_in_either_order},
        {"own_capture", own_capture},
        {"threads", threads},
        {"large_step", large_step},
        {"changing_step", changing_step},
        {"never_repeats", never_repeats},
        {"brief_repeats", brief_repeats},
        {"setter_during_backoff", setter_during_backoff},
        {"long_loop", long_loop},
        {"through_dlsym", through_dlsym},
        {"switched", switched},
        {"plugin", plugin},
        {"passing_plugin", passing_plugin},
        {"new_descriptors", new_descriptors},
        {"steady_scaling", steady_scaling},
        {"only_queries_repeat", only_queries_repeat},
        {"emulation_descriptor", emulation_descriptor},
        {"convolutions", convolutions},
        {"batch_norm", batch_norm},
        {0},
    };

    return run_scenario(scenarios, argc, argv);
}
