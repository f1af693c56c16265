// The benchmark's loops of small cuBLAS calls. Only the worker that is linked to cuBLAS has them.
#pragma once

#include "bench/native_jobs.cuh"

#include <cublas_v2.h>

inline void check(cublasStatus_t status, const char *call)
{
    if (status == CUBLAS_STATUS_SUCCESS)
        return;
    fprintf(stderr, "%s: %s\n", call, cublasGetStatusString(status));
    exit(EXIT_FAILURE);
}

// A damped linear recurrence, with calls of all three levels and every scalar on the host.
struct BlasLoop : Job {
    static constexpr int SIDE = 64, ITERATIONS = 20;
    static constexpr size_t WORKSPACE_BYTES = 32 << 20;
    float *weights = device_zeros<float>(SIDE * SIDE);
    float *state = device_zeros<float>(SIDE * SIDE);
    float *next = device_zeros<float>(SIDE * SIDE);
    char *workspace = device_zeros<char>(WORKSPACE_BYTES);
    cublasHandle_t blas;

    BlasLoop()
    {
        std::vector<float> values(SIDE * SIDE);
        for (size_t i = 0; i < values.size(); i++)
            values[i] = (static_cast<float>(i * 37 % 101) - 50) / (100 * SIDE);
        CHECK(cudaMemcpy(weights, values.data(), values.size() * sizeof(float),
                         cudaMemcpyHostToDevice));
        CHECK(cublasCreate(&blas));
    }

    virtual float gain()
    {
        return 1;
    }

    void launch() override
    {
        const float zero = 0, half = 0.5f;
        CHECK(cublasSetStream(blas, stream));
        CHECK(cublasSetWorkspace(blas, workspace, WORKSPACE_BYTES));
        for (int i = 0; i < ITERATIONS; i++) {
            const float alpha = gain();
            CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &alpha, weights,
                              SIDE, state, SIDE, &zero, next, SIDE));
            CHECK(cublasSgemv(blas, CUBLAS_OP_T, SIDE, SIDE, &alpha, weights, SIDE, state, 1, &half,
                              next, 1));
            CHECK(cublasSaxpy(blas, SIDE * SIDE, &alpha, weights, 1, next, 1));
            CHECK(cublasSgeam(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, &alpha, next, SIDE, &zero,
                              weights, SIDE, state, SIDE));
        }
    }

    unsigned long long checksum() override
    {
        return device_checksum(state, SIDE * SIDE);
    }
};

// The same, with a scalar that comes back only after a million iterations.
struct BlasNeverRepeats : BlasLoop {
    unsigned iterations = 0;

    float gain() override
    {
        return 1 - static_cast<float>(iterations++ % (1 << 20)) / (1 << 22);
    }
};
