/* The part of cuBLAS, cuBLASLt and cuDNN that the tests use, with the real ABI and values, so that
 * one program runs on the stand-ins and on the real libraries. Enums are ints, and device pointers
 * are CUdeviceptr. */
#pragma once

#include <cuda.h>
#include <library_types.h>
#include <stdint.h>

enum {
    STATUS_INVALID_VALUE = 7,
    POINTER_MODE_HOST = 0,
    POINTER_MODE_DEVICE = 1,
    MATH_TF32 = 3,
    COMPUTE_32F = 68,
    COMPUTE_64F = 70,

    MATMUL_SCALE_TYPE = 1,
    MATMUL_POINTER_MODE = 2,
    MATMUL_TRANSA = 3,
    MATMUL_EPILOGUE = 7,
    MATMUL_BIAS_POINTER = 8,
    MATMUL_EMULATION_DESCRIPTOR = 38,
    EPILOGUE_BIAS = 4,
    EPILOGUE_RELU_BIAS = 6,
    PREFERENCE_MAX_WORKSPACE = 1,

    PLAN_DESCRIPTOR = 5,
    VARIANT_PACK_DESCRIPTOR = 16,
    PLAN_ENGINE_CONFIG = 401,
    PACK_UNIQUE_IDS = 1000,
    PACK_DATA_POINTERS = 1001,
    PACK_WORKSPACE = 1003,
    PACK_OVERRIDE_SHAPES = 1011,
    WEIGHTS_ID = 'w', /* the stand-in takes any other third pointer for a scalar */
    TENSOR_FLOAT = 0,
    TENSOR_DOUBLE = 1,
};

struct blas;
int cublasGetProperty(int which, int *value);
int cublasCreate_v2(struct blas **handle);
int cublasDestroy_v2(struct blas *handle);
int cublasSetStream_v2(struct blas *handle, CUstream stream);
int cublasSetWorkspace_v2(struct blas *handle, CUdeviceptr workspace, size_t size);
int cublasSetPointerMode_v2(struct blas *handle, int mode);
int cublasGetPointerMode_v2(struct blas *handle, int *mode);
int cublasSetMathMode(struct blas *handle, int mode);
int cublasSetAtomicsMode(struct blas *handle, int mode);
int cublasSetSmCountTarget(struct blas *handle, int mode);
int cublasSetEnvironmentMode(struct blas *handle, int mode);
int cublasSetSomethingNew(struct blas *handle, int mode); /* only the stand-in has it */
int cublasLoggerConfigure(int is_on, int to_stdout, int to_stderr, const char *path);

int cublasSscal_v2(struct blas *handle, int n, const void *alpha, CUdeviceptr x, int x_step);
int cublasZscal_v2(struct blas *handle, int n, const void *alpha, CUdeviceptr x, int x_step);
int cublasSaxpy_v2(struct blas *handle, int n, const void *alpha, CUdeviceptr x, int x_step,
                   CUdeviceptr y, int y_step);
int cublasDaxpy_v2_64(struct blas *handle, int64_t n, const void *alpha, CUdeviceptr x,
                      int64_t x_step, CUdeviceptr y, int64_t y_step);
int cublasSdot_v2(struct blas *handle, int n, CUdeviceptr x, int x_step, CUdeviceptr y, int y_step,
                  void *result);
int cublasSgemv_v2(struct blas *handle, int transpose, int m, int n, const void *alpha,
                   CUdeviceptr a, int lda, CUdeviceptr x, int x_step, const void *beta,
                   CUdeviceptr y, int y_step);
int cublasSgemm_v2(struct blas *handle, int transpose_a, int transpose_b, int m, int n, int k,
                   const void *alpha, CUdeviceptr a, int lda, CUdeviceptr b, int ldb,
                   const void *beta, CUdeviceptr c, int ldc);
int cublasGemmStridedBatchedEx(struct blas *handle, int transpose_a, int transpose_b, int m, int n,
                               int k, const void *alpha, CUdeviceptr a, int a_type, int lda,
                               int64_t a_stride, CUdeviceptr b, int b_type, int ldb,
                               int64_t b_stride, const void *beta, CUdeviceptr c, int c_type,
                               int ldc, int64_t c_stride, int count, int compute_type,
                               int algorithm);

struct lt_matmul;
struct lt_layout;
struct lt_preference;
struct lt_result {
    uint64_t algorithm[8];
    size_t workspace_size;
    int state;
    float waves;
    int reserved[4];
};
int cublasLtGetProperty(int which, int *value);
int cublasLtMatmulDescCreate(struct lt_matmul **matmul, int compute_type, int scale_type);
int cublasLtMatmulDescInit_internal(struct lt_matmul *matmul, size_t size, int compute_type,
                                    int scale_type);
int cublasLtMatmulDescSetAttribute(struct lt_matmul *matmul, int which, const void *value,
                                   size_t size);
int cublasLtMatmulDescGetAttribute(struct lt_matmul *matmul, int which, void *value, size_t size,
                                   size_t *written);
int cublasLtMatmulDescDestroy(struct lt_matmul *matmul);
int cublasLtMatrixLayoutCreate(struct lt_layout **layout, int type, uint64_t rows, uint64_t columns,
                               int64_t ld);
int cublasLtMatrixLayoutInit_internal(struct lt_layout *layout, size_t size, int type,
                                      uint64_t rows, uint64_t columns, int64_t ld);
int cublasLtMatrixLayoutDestroy(struct lt_layout *layout);
int cublasLtMatmulPreferenceCreate(struct lt_preference **preference);
int cublasLtMatmulPreferenceInit_internal(struct lt_preference *preference, size_t size);
int cublasLtMatmulPreferenceSetAttribute(struct lt_preference *preference, int which,
                                         const void *value, size_t size);
int cublasLtMatmulPreferenceDestroy(struct lt_preference *preference);
int cublasLtMatmulAlgoGetHeuristic(struct blas *handle, struct lt_matmul *matmul,
                                   struct lt_layout *a, struct lt_layout *b, struct lt_layout *c,
                                   struct lt_layout *d, struct lt_preference *preference,
                                   int wanted, struct lt_result *results, int *found);
int cublasLtMatmulAlgoConfigGetAttribute(const uint64_t *algorithm, int which, void *value,
                                         size_t size, size_t *written);
int cublasLtMatmul(struct blas *handle, struct lt_matmul *matmul, const void *alpha, CUdeviceptr a,
                   struct lt_layout *a_layout, CUdeviceptr b, struct lt_layout *b_layout,
                   const void *beta, CUdeviceptr c, struct lt_layout *c_layout, CUdeviceptr d,
                   struct lt_layout *d_layout, const uint64_t *algorithm, CUdeviceptr workspace,
                   size_t workspace_size, CUstream stream);

struct dnn;
struct dnn_descriptor;
struct dnn_tensor {
    int type, count, sizes[8], strides[8]; /* as the stand-in has it */
};
int cudnnGetProperty(int which, int *value);
int cudnnCreate(struct dnn **handle);
int cudnnSetStream(struct dnn *handle, CUstream stream);
int cudnnBackendCreateDescriptor(int type, struct dnn_descriptor **descriptor);
int cudnnBackendSetAttribute(struct dnn_descriptor *descriptor, int which, int type, int64_t count,
                             const void *values);
int cudnnBackendFinalize(struct dnn_descriptor *descriptor);
int cudnnBackendDestroyDescriptor(struct dnn_descriptor *descriptor);
int cudnnBackendExecute(struct dnn *handle, struct dnn_descriptor *plan,
                        struct dnn_descriptor *pack);
int cudnnGetTensorNdDescriptor(const struct dnn_tensor *tensor, int wanted, int *type, int *count,
                               int *sizes, int *strides);
int cudnnBatchNormalizationForwardInference(struct dnn *handle, int mode, const void *alpha,
                                            const void *beta, const struct dnn_tensor *x_tensor,
                                            CUdeviceptr x, const struct dnn_tensor *y_tensor,
                                            CUdeviceptr y, const struct dnn_tensor *scale_tensor,
                                            CUdeviceptr scale, CUdeviceptr bias, CUdeviceptr mean,
                                            CUdeviceptr variance, double epsilon);
int cudnnBatchNormalizationForwardTrainingEx(
    struct dnn *handle, int mode, int operations, const void *alpha, const void *beta,
    const struct dnn_tensor *x_tensor, CUdeviceptr x, const struct dnn_tensor *z_tensor,
    CUdeviceptr z, const struct dnn_tensor *y_tensor, CUdeviceptr y,
    const struct dnn_tensor *scale_tensor, CUdeviceptr scale, CUdeviceptr bias, double factor,
    CUdeviceptr mean, CUdeviceptr variance, double epsilon, CUdeviceptr saved_mean,
    CUdeviceptr saved_variance, const void *activation, CUdeviceptr workspace,
    size_t workspace_size, CUdeviceptr reserve, size_t reserve_size);
int cudnnBatchNormalizationBackwardEx(
    struct dnn *handle, int mode, int operations, const void *alpha, const void *beta,
    const void *scale_alpha, const void *scale_beta, const struct dnn_tensor *x_tensor,
    CUdeviceptr x, const struct dnn_tensor *y_tensor, CUdeviceptr y,
    const struct dnn_tensor *dy_tensor, CUdeviceptr dy, const struct dnn_tensor *dz_tensor,
    CUdeviceptr dz, const struct dnn_tensor *dx_tensor, CUdeviceptr dx,
    const struct dnn_tensor *scale_tensor, CUdeviceptr scale, CUdeviceptr bias, CUdeviceptr d_scale,
    CUdeviceptr d_bias, double epsilon, CUdeviceptr saved_mean, CUdeviceptr saved_variance,
    const void *activation, CUdeviceptr workspace, size_t workspace_size, CUdeviceptr reserve,
    size_t reserve_size);
