/* Usage: mix SEED ROUNDS
 *
 * A random walk through calls of cuBLAS and cuBLASLt. Each round changes one argument or one piece
 * of state, and then makes one call often enough for it to be skipped. So whatever a key lacks
 * makes the next round play the last one's recording. Every call is valid for the real libraries.
 */
#include <dlfcn.h>

#include "tests/libraries/libraries.h"
#include "tests/programs/program.h"
#include "util/hash.h"

enum {
    /* Enough to repay a recording, so that cgshim does not back off. */
    REPEATS = 12,
    SIDE = 8, /* of a matrix; two of the widest type fill a buffer */
    WORKSPACE_SIZE = 4 << 20,
    FUNCTIONS = 9,
};

/* Each has two values, but for the first. Those from STREAM on are the handle's. */
enum choice {
    FUNCTION,
    M,
    N,
    K,
    TRANSPOSE,
    ALPHA,
    BETA,
    INPUT,
    OTHER_INPUT,
    OUTPUT,
    IS_DOUBLE,
    IS_COMPLEX,
    EPILOGUE,
    BIAS,
    ALGORITHM,
    LT_WORKSPACE_IS_SMALL,
    STREAM,
    WORKSPACE,
    WORKSPACE_IS_SMALL,
    POINTER_MODE,
    MATH,
    ATOMICS,
    SM_COUNT,
    HANDLE,
    CHOICES
};

static unsigned chosen[CHOICES];
static struct job job;
static struct blas *blas;
static CUstream streams[2];
static CUdeviceptr inputs[2], outputs[2], workspaces[2], device_scalars;
static uint32_t host_hash;

/* Of any type. The two values of one differ only in their last word. */
static uint32_t host_scalars[2][4];

static void expect_success(int status)
{
    EXPECT(status == 0);
}

static CUdeviceptr new_floats(uint32_t salt)
{
    float values[2 * WORDS];
    CUdeviceptr buffer;

    for (uint32_t i = 0; i < 2 * WORDS; i++)
        values[i] = 0.5F + (float)(hash_mix(salt, i) % 100003) / 100003;
    CHECK(cuMemAlloc(&buffer, sizeof values));
    CHECK(cuMemcpyHtoD(buffer, values, sizeof values));
    return buffer;
}

static const void *scalar(enum choice which, size_t size)
{
    uint32_t *words = host_scalars[which == BETA];

    if (chosen[POINTER_MODE] == POINTER_MODE_DEVICE)
        return (const void *)(device_scalars + (size_t)16 * chosen[which]);
    for (size_t i = 0; i < 4; i++)
        words[i] = 0x3F400000 + (i == size / 4 - 1 ? chosen[which] << 18 : 0);
    return words;
}

static int size_of(enum choice which)
{
    return chosen[which] ? SIDE : SIDE / 2;
}

static size_t workspace_size(enum choice which)
{
    return WORKSPACE_SIZE >> chosen[which];
}

static void set_attribute(struct lt_matmul *matmul, int which, unsigned value)
{
    expect_success(cublasLtMatmulDescSetAttribute(matmul, which, &value, sizeof value));
}

/* As PyTorch does it: with new descriptors, and asking for an algorithm, every time. */
static int lt_matmul(CUdeviceptr a, CUdeviceptr b, CUdeviceptr c)
{
    int m = size_of(M);
    int n = size_of(N);
    int k = size_of(K);
    size_t size = workspace_size(LT_WORKSPACE_IS_SMALL);
    struct lt_matmul *matmul;
    struct lt_layout *layouts[3];
    struct lt_preference *preference;
    struct lt_result results[2];
    int found;

    expect_success(cublasLtMatmulDescCreate(&matmul, COMPUTE_32F, CUDA_R_32F));
    set_attribute(matmul, MATMUL_TRANSA, chosen[TRANSPOSE]);
    set_attribute(matmul, MATMUL_POINTER_MODE, chosen[POINTER_MODE]);
    set_attribute(matmul, MATMUL_EPILOGUE, chosen[EPILOGUE] ? EPILOGUE_RELU_BIAS : EPILOGUE_BIAS);
    expect_success(cublasLtMatmulDescSetAttribute(matmul, MATMUL_BIAS_POINTER,
                                                  &inputs[chosen[BIAS]], sizeof *inputs));
    expect_success(cublasLtMatrixLayoutCreate(&layouts[0], CUDA_R_32F, chosen[TRANSPOSE] ? k : m,
                                              chosen[TRANSPOSE] ? m : k, SIDE));
    expect_success(cublasLtMatrixLayoutCreate(&layouts[1], CUDA_R_32F, k, n, SIDE));
    expect_success(cublasLtMatrixLayoutCreate(&layouts[2], CUDA_R_32F, m, n, SIDE));
    expect_success(cublasLtMatmulPreferenceCreate(&preference));
    expect_success(cublasLtMatmulPreferenceSetAttribute(preference, PREFERENCE_MAX_WORKSPACE, &size,
                                                        sizeof size));
    expect_success(cublasLtMatmulAlgoGetHeuristic(blas, matmul, layouts[0], layouts[1], layouts[2],
                                                  layouts[2], preference,
                                                  1 + (int)chosen[ALGORITHM], results, &found));
    EXPECT(found > 0);
    host_hash = (uint32_t)hash_bytes(host_hash + found, &results[found - 1].waves, sizeof(float));

    int status =
        cublasLtMatmul(blas, matmul, scalar(ALPHA, 4), a, layouts[0], b, layouts[1],
                       scalar(BETA, 4), c, layouts[2], c, layouts[2], results[found - 1].algorithm,
                       workspaces[chosen[WORKSPACE]], size, job.stream);

    for (int i = 0; i < 3; i++)
        expect_success(cublasLtMatrixLayoutDestroy(layouts[i]));
    expect_success(cublasLtMatmulPreferenceDestroy(preference));
    expect_success(cublasLtMatmulDescDestroy(matmul));
    return status;
}

static int batched_gemm(CUdeviceptr a, CUdeviceptr b, CUdeviceptr c)
{
    int wide_type = chosen[IS_COMPLEX] ? CUDA_C_64F : CUDA_R_64F;
    int type = chosen[IS_DOUBLE] ? wide_type : CUDA_R_32F;
    size_t size = chosen[IS_DOUBLE] ? (size_t)8 << chosen[IS_COMPLEX] : 4;

    return cublasGemmStridedBatchedEx(
        blas, (int)chosen[TRANSPOSE], 0, size_of(M), size_of(N), size_of(K), scalar(ALPHA, size), a,
        type, SIDE, 0, b, type, SIDE, 0, scalar(BETA, size), c, type, SIDE, (int64_t)SIDE * SIDE, 2,
        chosen[IS_DOUBLE] ? COMPUTE_64F : COMPUTE_32F, -1);
}

static int dot(CUdeviceptr a, CUdeviceptr b, CUdeviceptr c)
{
    float result = 0;
    int status = cublasSdot_v2(blas, size_of(N), a, 1, b, 1,
                               chosen[POINTER_MODE] == POINTER_MODE_DEVICE ? (void *)c : &result);

    host_hash = (uint32_t)hash_bytes(host_hash, &result, sizeof result);
    return status;
}

static int call(CUdeviceptr a, CUdeviceptr b, CUdeviceptr c)
{
    int transpose = (int)chosen[TRANSPOSE];
    int m = size_of(M);
    int n = size_of(N);

    switch (chosen[FUNCTION]) {
    case 0:
        return cublasSscal_v2(blas, n, scalar(ALPHA, 4), c, m);
    case 1:
        return cublasZscal_v2(blas, n, scalar(ALPHA, 16), c, m);
    case 2:
        return cublasSaxpy_v2(blas, n, scalar(ALPHA, 4), a, 1, c, m);
    case 3:
        return cublasDaxpy_v2_64(blas, n, scalar(ALPHA, 8), a, 1, c, m);
    case 4:
        return dot(a, b, c);
    case 5:
        return cublasSgemv_v2(blas, transpose, m, n, scalar(ALPHA, 4), a, SIDE, b, 1,
                              scalar(BETA, 4), c, 1);
    case 6:
        return cublasSgemm_v2(blas, transpose, 0, m, n, size_of(K), scalar(ALPHA, 4), a, SIDE, b,
                              SIDE, scalar(BETA, 4), c, SIDE);
    case 7:
        return batched_gemm(a, b, c);
    default:
        return lt_matmul(a, b, c);
    }
}

/* A new handle has the legacy stream, so the program's own work moves there too. */
static void replace_handle(void)
{
    job_sync(job);
    expect_success(cublasDestroy_v2(blas));
    expect_success(cublasCreate_v2(&blas));
    job.stream = NULL;
    chosen[POINTER_MODE] = chosen[MATH] = chosen[ATOMICS] = chosen[SM_COUNT] = 0;
}

static void change(enum choice which, uint64_t random)
{
    chosen[which] = which == FUNCTION ? (unsigned)(random % FUNCTIONS) : !chosen[which];

    int value = (int)chosen[which];

    if (which == STREAM) {
        job_sync(job);
        job.stream = streams[value];
        expect_success(cublasSetStream_v2(blas, job.stream));
    } else if (which == WORKSPACE || which == WORKSPACE_IS_SMALL) {
        expect_success(cublasSetWorkspace_v2(blas, workspaces[chosen[WORKSPACE]],
                                             workspace_size(WORKSPACE_IS_SMALL)));
    } else if (which == POINTER_MODE) {
        expect_success(cublasSetPointerMode_v2(blas, value));
    } else if (which == MATH) {
        expect_success(cublasSetMathMode(blas, value * MATH_TF32));
    } else if (which == ATOMICS) {
        expect_success(cublasSetAtomicsMode(blas, value));
    } else if (which == SM_COUNT) {
        expect_success(cublasSetSmCountTarget(blas, value * 8));
    } else if (which == HANDLE) {
        replace_handle();
    }
}

int main(int argc, char **argv)
{
    EXPECT(argc == 3);

    uint64_t random = strtoull(argv[1], NULL, 10);
    long rounds = strtol(argv[2], NULL, 10);

    job = job_create();
    for (uint32_t i = 0; i < 2; i++) {
        streams[i] = new_stream(CU_STREAM_NON_BLOCKING);
        inputs[i] = new_floats(i);
        outputs[i] = new_floats(2 + i);
        CHECK(cuMemAlloc(&workspaces[i], WORKSPACE_SIZE));
    }
    device_scalars = new_floats(4);
    CHECK(cuCtxSynchronize());
    expect_success(cublasCreate_v2(&blas));
    change(STREAM, 0);
    for (long round = 0; round < rounds; round++) {
        random = hash_mix(random, (uint64_t)round + 1);
        change(round % 8 == 0 ? FUNCTION : (enum choice)(random % CHOICES), random >> 32);

        CUdeviceptr output = outputs[chosen[OUTPUT]];

        /* Real arithmetic would otherwise end in zeros or infinities, which hide a difference. */
        CHECK(cuMemcpyDtoDAsync(output, device_scalars, (size_t)2 * BYTES, job.stream));
        for (int repeat = 0; repeat < REPEATS; repeat++) {
            expect_success(call(inputs[chosen[INPUT]], inputs[chosen[OTHER_INPUT]], output));
            job_absorb(job, output);
        }
        if (round % 64 == 63)
            job_print(job);
    }
    job_print(job);
    printf("# stand_ins %d\n", dlsym(RTLD_DEFAULT, "stand_in_place") != NULL);
    printf("on the host %08x\n", host_hash);
    return 0;
}
