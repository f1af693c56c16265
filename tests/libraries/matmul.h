/* A small matmul on the stand-in for cuBLASLt. */
#pragma once

#include "tests/libraries/libraries.h"
#include "tests/programs/program.h"

struct product {
    const float *alpha, *beta;
    CUdeviceptr a, b, output;
    CUdeviceptr bias; /* or 0 */
};

/* As PyTorch does it: with new descriptors, and asking for an algorithm. Returns the status. */
static inline int multiply(struct blas *handle, CUstream stream, struct product of)
{
    struct lt_matmul *matmul;
    struct lt_layout *layout;
    struct lt_preference *preference;
    struct lt_result result;
    int found = 0;

    EXPECT(cublasLtMatmulDescCreate(&matmul, COMPUTE_32F, CUDA_R_32F) == 0);
    EXPECT(!of.bias || cublasLtMatmulDescSetAttribute(matmul, MATMUL_BIAS_POINTER, &of.bias,
                                                      sizeof of.bias) == 0);
    EXPECT(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, 4, 4, 4) == 0);
    EXPECT(cublasLtMatmulPreferenceCreate(&preference) == 0);
    EXPECT(cublasLtMatmulAlgoGetHeuristic(handle, matmul, layout, layout, layout, layout,
                                          preference, 1, &result, &found) == 0 &&
           found == 1);

    int status =
        cublasLtMatmul(handle, matmul, of.alpha, of.a, layout, of.b, layout, of.beta, of.output,
                       layout, of.output, layout, result.algorithm, 0, 0, stream);

    EXPECT(cublasLtMatmulDescDestroy(matmul) == 0 && cublasLtMatrixLayoutDestroy(layout) == 0);
    EXPECT(cublasLtMatmulPreferenceDestroy(preference) == 0);
    return status;
}
