/* Usage: torch_step VARIANT
 *
 * The library calls of a training step, in the order and the manner of PyTorch 2.11: a handle's
 * setters before each use, new descriptors for each call, scalars on the stack, the legacy stream,
 * and the backward pass on a second thread. It needs the stand-ins. */
#include "tests/libraries/libraries.h"
#include "tests/libraries/plans.h"
#include "tests/libraries/scenarios.h"
#include "tests/programs/program.h"

#define OK(call) EXPECT((call) == 0)

enum {
    SIDE = 8,
    MATH_NO_REDUCED_PRECISION = 16,
};

struct pass {
    struct blas *blas;
    struct dnn *dnn;
    CUdeviceptr workspace;
};

static struct job job;
static struct pass forward, backward;
static struct dnn_descriptor *convolution_plan, *attention_plan;
static CUdeviceptr weights, activations;
static uint32_t step;
static pthread_barrier_t turn;

static struct blas *current_blas(const struct pass *pass)
{
    OK(cublasSetStream_v2(pass->blas, NULL));
    OK(cublasSetWorkspace_v2(pass->blas, pass->workspace, BYTES));
    OK(cublasSetMathMode(pass->blas, 0));
    return pass->blas;
}

static struct dnn *current_dnn(const struct pass *pass)
{
    OK(cudnnSetStream(pass->dnn, NULL));
    return pass->dnn;
}

static void bmm(const struct pass *pass)
{
    struct blas *blas = current_blas(pass);
    float alpha = 1;
    float beta = 0;

    OK(cublasSetMathMode(blas, MATH_NO_REDUCED_PRECISION));
    OK(cublasGemmStridedBatchedEx(blas, 0, 0, SIDE, SIDE, SIDE, &alpha, activations, CUDA_R_16BF,
                                  SIDE, 0, weights, CUDA_R_16BF, SIDE, 0, &beta, job.data,
                                  CUDA_R_16BF, SIDE, 0, 1, COMPUTE_32F, -1));
    OK(cublasSetMathMode(blas, 0));
}

static void dot(const struct pass *pass)
{
    struct blas *blas = current_blas(pass);
    int mode;

    OK(cublasGetPointerMode_v2(blas, &mode));
    OK(cublasSetPointerMode_v2(blas, POINTER_MODE_DEVICE));
    OK(cublasSdot_v2(blas, SIDE, activations, 1, weights, 1, (void *)job.data));
    OK(cublasSetPointerMode_v2(blas, mode));
}

/* Two calls: the heuristic query, and the product. */
static void linear(const struct pass *pass)
{
    struct lt_matmul *matmul;
    struct lt_layout *layouts[3];
    struct lt_preference *preference;
    struct lt_result result = {0};
    float alpha = 1;
    float beta = 0;
    int found = 0;

    OK(cublasLtMatmulDescCreate(&matmul, COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatmulDescSetAttribute(matmul, MATMUL_EPILOGUE, U32(EPILOGUE_BIAS), 4));
    OK(cublasLtMatmulDescSetAttribute(matmul, MATMUL_BIAS_POINTER, &weights, sizeof weights));
    /* Each step gives the layouts one another's addresses. */
    for (uint32_t i = 0; i < 3; i++)
        OK(cublasLtMatrixLayoutCreate(&layouts[(i + step) % 3], CUDA_R_32F, SIDE, SIDE, SIDE));
    OK(cublasLtMatmulPreferenceCreate(&preference));
    OK(cublasLtMatmulPreferenceSetAttribute(preference, PREFERENCE_MAX_WORKSPACE, &(size_t){BYTES},
                                            sizeof(size_t)));

    struct blas *blas = current_blas(pass);

    OK(cublasLtMatmulAlgoGetHeuristic(blas, matmul, layouts[0], layouts[1], layouts[2], layouts[2],
                                      preference, 1, &result, &found));
    OK(cublasLtMatmul(blas, matmul, &alpha, activations, layouts[0], weights, layouts[1], &beta,
                      job.data, layouts[2], job.data, layouts[2], result.algorithm, pass->workspace,
                      BYTES, NULL));
    OK(cublasLtMatmulPreferenceDestroy(preference));
    for (int i = 0; i < 3; i++)
        OK(cublasLtMatrixLayoutDestroy(layouts[i]));
    OK(cublasLtMatmulDescDestroy(matmul));
}

static void execute(const struct pass *pass, struct dnn_descriptor *plan, uint64_t third_id,
                    uint64_t third)
{
    struct dnn_descriptor *packs[4];
    uint32_t last = step % 4;

    /* The others only move the last one's address. */
    for (uint32_t i = 0; i <= last; i++)
        OK(cudnnBackendCreateDescriptor(VARIANT_PACK_DESCRIPTOR, &packs[i]));
    OK(cudnnBackendSetAttribute(packs[last], PACK_DATA_POINTERS, 0, 3,
                                (uint64_t[]){job.data, activations, third}));
    OK(cudnnBackendSetAttribute(packs[last], PACK_UNIQUE_IDS, 0, 3,
                                (uint64_t[]){'y', 'x', third_id}));
    OK(cudnnBackendSetAttribute(packs[last], PACK_WORKSPACE, 0, 1, &pass->workspace));
    OK(cudnnBackendFinalize(packs[last]));
    OK(cudnnBackendExecute(current_dnn(pass), plan, packs[last]));
    for (uint32_t i = 0; i <= last; i++)
        OK(cudnnBackendDestroyDescriptor(packs[i]));
}

/* Its scale is in the upper half of a word of the stack. */
static void attention(const struct pass *pass)
{
    _Alignas(8) struct {
        uint32_t unrelated;
        float scale;
    } frame = {step, 0.125F};

    execute(pass, attention_plan, 's', (uintptr_t)&frame.scale);
}

static void batch_norm(const struct pass *pass)
{
    struct dnn_tensor places[4];
    struct dnn_tensor *x = &places[step % 4];
    float one = 1;
    float zero = 0;

    *x = (struct dnn_tensor){TENSOR_FLOAT, 4, {2, 2, 2, 2}, {8, 4, 2, 1}};
    if (pass == &forward)
        OK(cudnnBatchNormalizationForwardTrainingEx(current_dnn(pass), 1, 0, &one, &zero, x,
                                                    activations, NULL, 0, x, job.data, x, weights,
                                                    weights, 0.1, weights, weights, 1e-5, weights,
                                                    weights, NULL, pass->workspace, BYTES, 0, 0));
    else
        OK(cudnnBatchNormalizationBackwardEx(current_dnn(pass), 1, 0, &one, &zero, &one, &zero, x,
                                             activations, NULL, 0, x, weights, NULL, 0, x, job.data,
                                             x, weights, 0, weights, weights, 1e-5, weights,
                                             weights, NULL, pass->workspace, BYTES, 0, 0));
}

/* CALLS_PER_PASS calls. */
static void run_pass(const struct pass *pass)
{
    execute(pass, convolution_plan, WEIGHTS_ID, weights);
    batch_norm(pass);
    linear(pass);
    attention(pass);
    bmm(pass);
    dot(pass);
}

static void *run_backward(void *unused)
{
    CHECK(cuCtxSetCurrent(job.context));
    for (int i = 0; i < STEPS; i++) {
        pthread_barrier_wait(&turn);
        run_pass(&backward);
        pthread_barrier_wait(&turn);
    }
    return unused;
}

static struct pass new_pass(void)
{
    struct pass pass = {.workspace = new_buffer(0)};

    OK(cublasCreate_v2(&pass.blas));
    OK(cudnnCreate(&pass.dnn));
    return pass;
}

static void train(void (*before_step)(void))
{
    job = job_on(job_create(), NULL);
    weights = new_buffer(1);
    forward = new_pass();
    backward = new_pass();
    convolution_plan = new_plan(1);
    attention_plan = new_plan(2);
    for (uint32_t i = 0; i < 12; i++)
        job_chain(job, i);
    OK(pthread_barrier_init(&turn, NULL, 2));

    pthread_t thread = start_thread(run_backward, NULL);

    for (step = 0; step < STEPS; step++) {
        before_step();
        CHECK(cuMemcpyDtoDAsync(activations, job.data, BYTES, NULL));
        run_pass(&forward);
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
        job_sync(job);
    }
    OK(pthread_join(thread, NULL));
    job_print(job);
}

static void keep_activations(void)
{
    if (!activations)
        activations = new_buffer(2);
}

/* As under backend:cudaMallocAsync. */
static void reallocate_activations(void)
{
    if (activations)
        CHECK(cuMemFreeAsync(activations, NULL));
    CHECK(cuMemAllocAsync(&activations, BYTES, NULL));
}

/* As cuDNN does for each new sequence length. No library call here launches this kernel. */
static void change_an_attribute(void)
{
    keep_activations();
    CHECK(cuFuncSetAttribute(job.twist, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                             (int)step * 64));
}

static void destroy_a_stream(void)
{
    keep_activations();
    CHECK(cuStreamDestroy(new_stream(CU_STREAM_NON_BLOCKING)));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*before_step)(void);
    } variants[] = {
        {"plain", keep_activations},
        {"ordered_frees", reallocate_activations},
        {"attributes", change_an_attribute},
        {"streams", destroy_a_stream},
    };

    for (size_t i = 0; argc == 2 && i < sizeof variants / sizeof *variants; i++) {
        if (strcmp(argv[1], variants[i].name) == 0) {
            train(variants[i].before_step);
            return 0;
        }
    }
    return 2;
}
