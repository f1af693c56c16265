// A loop of tiny kernels in plain CUDA C. Nothing here knows of cgshim.
//
//     nvcc -O2 -o jacobi examples/jacobi.cu
//     ./jacobi [SWEEPS]
//     LD_PRELOAD=build/libcgshim.so ./jacobi [SWEEPS]
//
// The checksum goes to standard output and is the same in both runs; the time to standard error.
#include "jacobi.cuh"

int main(int argc, char **argv)
{
    int sweeps = argc > 1 ? atoi(argv[1]) : 200000;
    if (sweeps <= 0 || sweeps % 2 != 0) {
        fprintf(stderr, "usage: %s [SWEEPS, an even number]\n", argv[0]);
        return EXIT_FAILURE;
    }

    Plate plate;
    double start = seconds();
    plate.relax(sweeps);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    double elapsed = seconds() - start;

    printf("checksum %016llx\n", plate.checksum());
    fprintf(stderr, "%.3f us per sweep\n", 1e6 * elapsed / sweeps);
    return EXIT_SUCCESS;
}
