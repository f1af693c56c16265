// Three settings choose a kernel's shared memory: its carveout, its cache configuration and the
// device's. Which wins is the driver's affair, and may depend on their order. So every pair of
// values is set as "first, second, first again", and the blocks that then fit are printed.
#include "tests/gpu/clients/neighbours.cuh"

#include <set>

// Enough for a kernel that keeps changing to be held again, and for its graph to be built.
constexpr int STEPS = 6, LAUNCHES = 6;

enum Kind {
    CARVEOUT,
    OF_FUNCTION,
    OF_DEVICE
};

struct Setting {
    const char *name;
    Kind kind;
    int value;
};

constexpr Setting SETTINGS[] = {
    {"carveout default", CARVEOUT, cudaSharedmemCarveoutDefault},
    {"carveout 25", CARVEOUT, 25},
    {"carveout 75", CARVEOUT, 75},
    {"function none", OF_FUNCTION, cudaFuncCachePreferNone},
    {"function shared", OF_FUNCTION, cudaFuncCachePreferShared},
    {"function L1", OF_FUNCTION, cudaFuncCachePreferL1},
    {"device none", OF_DEVICE, cudaFuncCachePreferNone},
    {"device equal", OF_DEVICE, cudaFuncCachePreferEqual},
};

static cudaError_t apply(Setting setting)
{
    if (setting.kind == CARVEOUT)
        return cudaFuncSetAttribute(count_neighbours,
                                    cudaFuncAttributePreferredSharedMemoryCarveout, setting.value);
    if (setting.kind == OF_FUNCTION)
        return cudaFuncSetCacheConfig(count_neighbours, (cudaFuncCache)setting.value);
    return cudaDeviceSetCacheConfig((cudaFuncCache)setting.value);
}

// Returns the counts that the launches after a setting saw.
static std::set<int> measure(Setting setting, int *on_device)
{
    std::vector<int> most(STEPS * LAUNCHES);
    CHECK(cudaMemset(on_device, 0, most.size() * sizeof(int)));
    CHECK(apply(setting));
    for (size_t i = 0; i < most.size(); i++) {
        count_neighbours<<<BLOCKS, 1, BLOCK_BYTES>>>(on_device + i);
        if ((i + 1) % LAUNCHES == 0)
            CHECK(cudaDeviceSynchronize());
    }
    CHECK(cudaMemcpy(most.data(), on_device, most.size() * sizeof(int), cudaMemcpyDeviceToHost));
    return {most.begin(), most.end()};
}

int main()
{
    int *on_device = device_zeros<int>(STEPS * LAUNCHES);
    std::set<int> seen;
    for (Setting first : SETTINGS)
        for (Setting second : SETTINGS) {
            for (Setting setting : {first, second, first}) {
                printf("%s:", setting.name);
                for (int count : measure(setting, on_device)) {
                    printf(" %d", count);
                    seen.insert(count);
                }
                printf("; ");
            }
            printf("\n");
        }
    // Otherwise this GPU would show too little.
    return seen.size() >= 3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
