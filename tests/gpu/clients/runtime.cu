// What the CUDA runtime promises of errors, constants, printf and reset, inside hot loops.
#include "examples/common.cuh"

constexpr int WORDS = 32;
constexpr int ROUNDS = 200;
constexpr int LAUNCHES = 8;

__constant__ unsigned increment;

__global__ void advance(unsigned *words, bool speak)
{
    words[threadIdx.x] = words[threadIdx.x] * 1664525u + increment + threadIdx.x;
    if (speak && threadIdx.x == 0)
        printf("device: %u\n", words[0]);
}

static void burst(unsigned *words, bool speak = false)
{
    for (int i = 0; i < LAUNCHES; i++)
        advance<<<1, WORDS>>>(words, speak && i == LAUNCHES / 2);
}

// The error stays through later good launches, until it is read once.
static void expect_last_error(unsigned *words)
{
    cudaError_t at_once = cudaPeekAtLastError();
    burst(words);
    cudaError_t later = cudaGetLastError();
    printf("error: %s\n", cudaGetErrorName(at_once));
    if (at_once == cudaSuccess || later != at_once) {
        fprintf(stderr, "the last error was %d, and then %d\n", at_once, later);
        exit(EXIT_FAILURE);
    }
    CHECK(cudaGetLastError());
}

static void launch_invalid(unsigned *words, int round)
{
    bool speak = false;
    void *arguments[] = {&words, &speak};
    switch (round % 5) {
    case 0:
        advance<<<1, 2048>>>(words, speak);
        break;
    case 1:
        advance<<<0, WORDS>>>(words, speak);
        break;
    case 2:
        advance<<<dim3(1, 65536), WORDS>>>(words, speak);
        break;
    case 3:
        advance<<<1, WORDS, 1 << 20>>>(words, speak);
        break;
    default:
        printf("returned: %d\n", cudaLaunchKernel(advance, 0, WORDS, arguments));
    }
    expect_last_error(words);
}

static void invalid_launches(unsigned *words, unsigned round)
{
    burst(words);
    if (round > ROUNDS / 2 && round % 7 == 0)
        launch_invalid(words, round);
    CHECK(cudaGetLastError());
}

static void changing_constants(unsigned *words, unsigned round)
{
    CHECK(cudaMemcpyToSymbol(increment, &round, sizeof round));
    burst(words);
    unsigned next = 3 * round;
    CHECK(cudaMemcpyToSymbolAsync(increment, &next, sizeof next));
    burst(words);
}

static void device_printf(unsigned *words, unsigned round)
{
    burst(words, round % 25 == 0);
}

int main()
{
    for (int life = 0; life < 2; life++) {
        unsigned *words = device_zeros<unsigned>(WORDS);
        for (auto part : {invalid_launches, changing_constants, device_printf}) {
            for (unsigned round = 0; round < ROUNDS; round++) {
                part(words, round);
                CHECK(cudaDeviceSynchronize());
            }
            printf("checksum %016llx\n", device_checksum(words, WORDS));
        }
        burst(words); // still held when the reset comes
        CHECK(cudaDeviceReset());
    }
    return EXIT_SUCCESS;
}
