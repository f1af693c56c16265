/* Times what the library adds to a block's allocation and free. Run it with and without knobs. */
#include "include/cgshim.h"
#include "tests/programs/program.h"

enum {
    ADDRESSES = 2000,
    LIVE = 500,
    ROUNDS = 500
};

int main(void)
{
    CUdeviceptr arena;
    uint64_t fastest = UINT64_MAX;

    open_device(0);
    EXPECT(cgshim_get_api()->version > 0);
    CHECK(cuMemAlloc(&arena, (size_t)ADDRESSES * BYTES));
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t began = clock_now_ns();
        for (uint64_t i = 0; i < ADDRESSES; i++) {
            cgshim_block_allocated((void *)(arena + (i + LIVE) % ADDRESSES * BYTES), BYTES, 0);
            cgshim_block_freed((void *)(arena + i * BYTES));
        }
        uint64_t time = clock_now_ns() - began;
        fastest = time < fastest ? time : fastest;
    }
    printf("%.0f ns for an allocation and a free\n", (double)fastest / ADDRESSES);
    return EXIT_SUCCESS;
}
