// A launch must run with the shared memory carveout that its kernel had at the call.
#include "tests/gpu/clients/neighbours.cuh"

#include <set>

constexpr int ROUNDS = 200, LAUNCHES = 12;
constexpr int PERCENTS[] = {0, 100, 50};

int main()
{
    std::vector<int> most(ROUNDS * LAUNCHES);
    int *on_device = device_zeros<int>(most.size());
    for (size_t i = 0; i < most.size(); i++) {
        CHECK(cudaFuncSetAttribute(count_neighbours, cudaFuncAttributePreferredSharedMemoryCarveout,
                                   PERCENTS[i % 3]));
        count_neighbours<<<BLOCKS, 1, BLOCK_BYTES>>>(on_device + i);
        if ((i + 1) % LAUNCHES == 0)
            CHECK(cudaDeviceSynchronize());
    }
    CHECK(cudaMemcpy(most.data(), on_device, most.size() * sizeof(int), cudaMemcpyDeviceToHost));

    for (size_t which = 0; which < 3; which++) {
        std::set<int> counts;
        for (size_t i = which; i < most.size(); i += 3)
            counts.insert(most[i]);
        for (int count : counts)
            printf("carveout %d: %d blocks\n", PERCENTS[which], count);
    }
    // Otherwise this GPU would show nothing.
    return most[0] < most[2] && most[2] < most[1] ? EXIT_SUCCESS : EXIT_FAILURE;
}
