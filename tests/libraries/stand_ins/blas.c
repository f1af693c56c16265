/* A stand-in for cuBLAS. STAND_IN_QUIRK makes cublasSscal do what cannot simply be repeated, or
 * cublasSaxpy what cannot simply be relocated. */
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/libraries/scenarios.h"
#include "tests/libraries/stand_ins/common.h"

struct blas {
    atomic_bool is_taken;
    CUstream stream;
    CUdeviceptr workspace, scratch;
    size_t workspace_size;
    int pointer_mode, math_mode, atomics_mode, sm_count, other_mode;
    int scratch_for;
};

/* A destroyed handle's address is the next to be used. */
static struct blas handles[8];

int cublasGetProperty(int which, int *value)
{
    return stand_in_property("STAND_IN_BLAS", "13.1", which, value);
}

int cublasCreate_v2(struct blas **handle)
{
    for (*handle = handles; atomic_exchange(&(*handle)->is_taken, true);)
        ++*handle;
    return 0;
}

int cublasDestroy_v2(struct blas *handle)
{
    memset(&handle->stream, 0, sizeof *handle - offsetof(struct blas, stream));
    handle->is_taken = false;
    return 0;
}

/* As the real one does, it also drops the workspace. */
int cublasSetStream_v2(struct blas *handle, CUstream stream)
{
    handle->stream = stream;
    handle->workspace = handle->workspace_size = 0;
    return 0;
}

int cublasSetWorkspace_v2(struct blas *handle, CUdeviceptr workspace, size_t size)
{
    handle->workspace = workspace;
    handle->workspace_size = size;
    return 0;
}

static bool is_own(const struct blas *handle)
{
    return (uintptr_t)handle - (uintptr_t)handles < sizeof handles;
}

#define SETTER(name, field)                 \
    int name(struct blas *handle, int mode) \
    {                                       \
        EXPECT(is_own(handle));             \
        handle->field = mode;               \
        return 0;                           \
    }

SETTER(cublasSetPointerMode_v2, pointer_mode)
SETTER(cublasSetMathMode, math_mode)
SETTER(cublasSetAtomicsMode, atomics_mode)
SETTER(cublasSetSmCountTarget, sm_count)
SETTER(cublasSetEnvironmentMode, other_mode)
SETTER(cublasSetSomethingNew, other_mode)

int cublasGetPointerMode_v2(struct blas *handle, int *mode)
{
    *mode = handle->pointer_mode;
    return 0;
}

int cublasLoggerConfigure(int is_on, int to_stdout, int to_stderr, const char *path)
{
    (void)is_on, (void)to_stdout, (void)to_stderr, (void)path;
    return 0;
}

static uint64_t scalar(const struct blas *handle, const void *address, size_t size)
{
    return stand_in_scalar(handle->pointer_mode, address, size);
}

static int launch(const struct blas *handle, CUdeviceptr output, CUdeviceptr input, uint64_t salt)
{
    return stand_in_launch(handle->stream, output, input,
                           SALT(salt, stand_in_place(handle->workspace), handle->workspace_size,
                                handle->math_mode, handle->atomics_mode, handle->sm_count,
                                handle->other_mode));
}

static CUdeviceptr new_scratch(const struct blas *handle, int n)
{
    CUdeviceptr scratch;

    if (!has_quirk("grows_in_a_pool"))
        return new_buffer((uint32_t)n);
    CHECK(cuMemAllocAsync(&scratch, BYTES, handle->stream));
    CHECK(cuMemsetD32Async(scratch, (uint32_t)n, WORDS, handle->stream));
    return scratch;
}

/* A size that it has not seen replaces its scratch memory. The old address is not used again. */
static CUdeviceptr scratch_for(struct blas *handle, int n)
{
    if (n > handle->scratch_for) {
        CUdeviceptr old = handle->scratch;

        handle->scratch = new_scratch(handle, n);
        handle->scratch_for = n;
        if (old)
            CHECK(has_quirk("grows") ? cuMemFree(old) : cuMemFreeAsync(old, handle->stream));
    }
    return handle->scratch;
}

/* The kernel needs more shared memory than is allowed by default, and how much depends on n. */
static void launch_with_limit(struct job job, int n)
{
    unsigned bytes = (48U << 10) + (unsigned)n * 64;

    CHECK(
        cuFuncSetAttribute(job.twist, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)bytes));
    CHECK(cuLaunchKernel(job.twist, BLOCKS, 1, 1, BLOCK, 1, 1, bytes, job.stream, STIR_ARGS(job, 1),
                         NULL));
}

/* A larger size than ever before replaces the kernel's module. */
static void launch_with_new_code(struct job job, int n)
{
    static struct job own;
    static int largest;

    if (n > largest) {
        CUmodule old = own.module;

        job_load(&own);
        largest = n;
        if (old)
            CHECK(cuModuleUnload(old));
    }
    CHECK(job_try(job, own.twist, STIR_ARGS(job, 1)));
}

static void launch_by_stack_size(struct job job)
{
    size_t size;

    CHECK(cuCtxGetLimit(&size, CU_LIMIT_STACK_SIZE));
    CHECK(job_try(job, job.stir, STIR_ARGS(job, (uint32_t)size)));
}

/* The kernel reads what the call has left in pinned memory of the library's. */
static void launch_with_staging(struct job job, int n)
{
    static uint32_t *staging;

    if (!staging)
        staging = new_pinned(WORDS);
    if (*staging != (uint32_t)n)
        *staging = (uint32_t)n;
    job_absorb(job, (uintptr_t)staging);
}

/* The kernel reads none of its large argument, which ends in whatever was on the stack. */
__attribute__((noinline)) static void launch_with_padding(struct job job, CUfunction kernel)
{
    struct huge argument;

    memset(&argument, 0, sizeof argument - 4096);
    LAUNCH(job, kernel, &job.data, U32(0), &argument);
}

/* The kernel reads none of the address, which is another at each call. */
static void launch_with_host_address(struct job job, uint32_t count)
{
    static uint64_t scalars[1024];
    static struct huge argument;

    /* The argument begins half way through a word. */
    memcpy(&argument.words[1], &(uint64_t *){&scalars[count % 1024]}, sizeof(void *));
    LAUNCH(job, job_kernel(job, "absorb_huge"), &job.data, U32(0), &argument);
}

static void take_sample(int signal)
{
    (void)signal;
}

static void show_quirk(struct blas *handle, int n, CUdeviceptr x)
{
    static atomic_uint calls;
    struct job job = stand_in_job(handle->stream, x);
    uint32_t count = calls++;
    CUdeviceptr block;

    if (has_quirk("counts"))
        LAUNCH(job, job.twist, &x, U32(WORDS), &count);
    if (has_quirk("pads") || has_quirk("is_sampled")) {
        CUfunction kernel = job_kernel(job, "absorb_huge");
        /* Sampling starts once the call has been learnt. Signal 0 is none. */
        int sample = has_quirk("is_sampled") && count >= 3 ? SIGPROF : 0;

        signal(SIGPROF, take_sample);
        LAUNCH(job, job.twist, &x, U32(WORDS), U32(1));
        tgkill(getpid(), gettid(), sample);
        launch_with_padding(job, kernel);
    }
    if (has_quirk("points_to_host"))
        launch_with_host_address(job, count);
    if (has_quirk("uploads"))
        CHECK(cuMemcpyHtoDAsync(x, &count, sizeof count, job.stream));
    if (has_quirk("waits"))
        job_sync(job);
    if (has_quirk("allocates")) {
        CHECK(cuMemAllocAsync(&block, BYTES, job.stream));
        CHECK(cuMemFreeAsync(block, job.stream));
    }
    if (has_quirk("grows") || has_quirk("grows_in_order") || has_quirk("grows_in_a_pool"))
        job_absorb(job, scratch_for(handle, n));
    if (has_quirk("reloads"))
        launch_with_new_code(job, n);
    if (has_quirk("asks"))
        launch_by_stack_size(job);
    if (has_quirk("stages"))
        launch_with_staging(job, n);
    if (has_quirk("limits"))
        launch_with_limit(job, n);
    /* Other work, with the same result. */
    if (has_quirk("drifts") && count >= 3)
        LAUNCH(job, job.twist, &x, U32(0), U32(0));
}

int cublasSscal_v2(struct blas *handle, int n, const void *alpha, CUdeviceptr x, int x_step)
{
    if (n <= 0)
        return 0;
    if (has_quirk("fails"))
        return STATUS_INVALID_VALUE;
    show_quirk(handle, n, x);
    return launch(handle, x, 0, SALT(1, n, scalar(handle, alpha, 4), x_step));
}

int cublasZscal_v2(struct blas *handle, int n, const void *alpha, CUdeviceptr x, int x_step)
{
    return launch(handle, x, 0, SALT(2, n, scalar(handle, alpha, 16), x_step));
}

/* What a library might work out from where its operands lie. */
static uint64_t choose_by_placement(CUdeviceptr x, CUdeviceptr y)
{
    if (has_quirk("vectorises"))
        return (x | y) % 16 == 0;
    if (has_quirk("works_in_place"))
        return x == y;
    if (has_quirk("likes_pages"))
        return x % 4096 == 0;
    if (has_quirk("splits_addresses"))
        return x & FAR_AWAY;
    return has_quirk("takes_offsets") ? y - x : 0;
}

int cublasSaxpy_v2(struct blas *handle, int n, const void *alpha, CUdeviceptr x, int x_step,
                   CUdeviceptr y, int y_step)
{
    if (!y)
        return STATUS_INVALID_VALUE;
    if (has_quirk("passes_ends"))
        job_absorb(stand_in_job(handle->stream, y), x + BYTES);
    return launch(handle, y, x,
                  SALT(3, n, scalar(handle, alpha, 4), x_step, y_step, choose_by_placement(x, y)));
}

int cublasDaxpy_v2_64(struct blas *handle, int64_t n, const void *alpha, CUdeviceptr x,
                      int64_t x_step, CUdeviceptr y, int64_t y_step)
{
    return launch(handle, y, x, SALT(4, n, scalar(handle, alpha, 8), x_step, y_step));
}

int cublasSdot_v2(struct blas *handle, int n, CUdeviceptr x, int x_step, CUdeviceptr y, int y_step,
                  void *result)
{
    if (handle->pointer_mode == POINTER_MODE_DEVICE)
        return launch(handle, (uintptr_t)result, x, SALT(5, n, x_step, stand_in_place(y), y_step));

    /* It makes a launch and no other driver call, so only the table can tell what it is. */
    *(float *)result = (float)n;
    return launch(handle, scratch_for(handle, 1), x, 0);
}

int cublasSgemv_v2(struct blas *handle, int transpose, int m, int n, const void *alpha,
                   CUdeviceptr a, int lda, CUdeviceptr x, int x_step, const void *beta,
                   CUdeviceptr y, int y_step)
{
    return launch(handle, y, a,
                  SALT(6, transpose, m, n, scalar(handle, alpha, 4), lda, stand_in_place(x), x_step,
                       scalar(handle, beta, 4), y_step));
}

/* With a workspace it does every other kind of work that can be recorded. */
static void use_workspace(const struct blas *handle, CUdeviceptr c, uint64_t salt)
{
    struct job job = stand_in_job(handle->stream, handle->workspace);
    uint64_t buffer[] = {handle->workspace, WORDS};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){sizeof *buffer + sizeof(uint32_t)}, CU_LAUNCH_PARAM_END};
    CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value.clusterDim = {2, 1, 1}};
    CUlaunchConfig config = job_config(job, &cluster, 1);

    CHECK(cuMemcpyDtoDAsync(job.data, c, BYTES, job.stream));
    CHECK(cuMemsetD8Async(job.data, (uint8_t)salt, 3, job.stream));
    CHECK(cuMemsetD16Async(job.data + 4, (uint16_t)salt, 3, job.stream));
    CHECK(cuMemsetD32Async(job.data + 16, (uint32_t)salt, 3, job.stream));
    CHECK(cuLaunchKernelEx(&config, stand_in_by_shape, NULL, extra));
    job_absorb(job_with(job, c), job.data);
}

int cublasSgemm_v2(struct blas *handle, int transpose_a, int transpose_b, int m, int n, int k,
                   const void *alpha, CUdeviceptr a, int lda, CUdeviceptr b, int ldb,
                   const void *beta, CUdeviceptr c, int ldc)
{
    uint64_t salt = SALT(7, transpose_a, transpose_b, m, n, k, scalar(handle, alpha, 4), lda,
                         stand_in_place(b), ldb, scalar(handle, beta, 4), ldc);

    if (handle->workspace)
        use_workspace(handle, c, salt);
    return launch(handle, c, a, salt);
}

int cublasGemmStridedBatchedEx(struct blas *handle, int transpose_a, int transpose_b, int m, int n,
                               int k, const void *alpha, CUdeviceptr a, int a_type, int lda,
                               int64_t a_stride, CUdeviceptr b, int b_type, int ldb,
                               int64_t b_stride, const void *beta, CUdeviceptr c, int c_type,
                               int ldc, int64_t c_stride, int count, int compute_type,
                               int algorithm)
{
    size_t size = (size_t)(compute_type == COMPUTE_64F ? 8 : 4) << (c_type == CUDA_C_64F);

    return launch(handle, c, a,
                  SALT(8, transpose_a, transpose_b, m, n, k, scalar(handle, alpha, size), a_type,
                       lda, a_stride, stand_in_place(b), b_type, ldb, b_stride,
                       scalar(handle, beta, size), c_type, ldc, c_stride, count, compute_type,
                       algorithm));
}
