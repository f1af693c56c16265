/* Launches through a shared runtime. Its count of launches goes to the file named by COUNT_FILE. */
#include "tests/loader/programs/client.h"
#include "tests/loader/programs/mock_runtime.h"
#include "tests/loader/programs/scenario.h"

enum {
    WORDS = 32
};

static struct client client;

static int launch(unsigned blocks, uint32_t salt)
{
    void *arguments[] = {&client.data, &(uint32_t){WORDS}, &salt};

    return cudaLaunchKernel(&client.kernel, (struct dim3){blocks, 1, 1}, (struct dim3){WORDS, 1, 1},
                            arguments, 0, NULL);
}

static void loop(void)
{
    for (uint32_t step = 0; step < STEPS; step++) {
        for (uint32_t i = 0; i < STEP_LAUNCHES; i++)
            CHECK(launch(1, step + i) == 0);
        CHECK_CUDA(client.synchronize(NULL));
    }
    printf("checksum %08x\n", client_checksum(&client));
}

static void start(void)
{
    client_find_in(&client, open_driver(0));
    client_start(&client);
}

static void steady(void)
{
    start();
    loop();

    FILE *file = fopen(getenv("COUNT_FILE"), "w");

    CHECK(file && fprintf(file, "%u", mock_runtime_launches()) > 0 && fclose(file) == 0);
}

/* A good launch neither sets the last error nor clears it. */
static void invalid_launch(void)
{
    start();
    loop();
    CHECK(launch(0, 1) == CUDA_ERROR_INVALID_VALUE);
    CHECK(launch(1, 2) == 0);
    CHECK(cudaGetLastError() == CUDA_ERROR_INVALID_VALUE);
    CHECK(cudaGetLastError() == 0);
    loop();
}

/* The same address now stands for other code. */
static void reload(void)
{
    CUmodule module;

    start();
    loop();
    CHECK_CUDA(cuFuncGetModule(&module, client.kernel));
    CHECK_CUDA(cuModuleUnload(module));
    CHECK_CUDA(client.load_module(&module, CLIENT_IMAGE));
    CHECK_CUDA(client.get_function(&client.kernel, module, "fill"));
    CHECK_CUDA(client.get_function(&client.kernel, module, "twist"));
    loop();
}

static void two_devices(void)
{
    CUcontext contexts[2];
    int device;

    start();
    CHECK(cudaGetDevice(&device) == 0);
    loop();
    for (int turn = 0; turn < 8; turn++) {
        CHECK_CUDA(client.retain_context(&contexts[turn % 2], turn % 2));
        CHECK_CUDA(client.set_context(contexts[turn % 2]));
        CHECK(cudaGetDevice(&device) == 0 && device == turn % 2);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"steady", steady},
        {"invalid_launch", invalid_launch},
        {"reload", reload},
        {"two_devices", two_devices},
        {0},
    };

    return run_scenario(scenarios, argc, argv);
}
