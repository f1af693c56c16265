/* Compiles the test kernels for the CPU, with the twin of the PTX in examples/demo.c. */
#include "tests/programs/kernels/all.h"
#include "tests/programs/kernels/hazards.h"

KERNEL(demo_jacobi, (float *, next), (const float *, field), (uint32_t, side))
{
    USES(next, side * side);
    USES(field, side * side);
    FOR_THREADS(i, side * side)
    {
        uint32_t x = i % side;
        uint32_t y = i / side;
        if (x > 0 && x < side - 1 && y > 0 && y < side - 1)
            next[i] = (field[i - 1] + field[i + 1] + field[i - side] + field[i + side]) * 0.25F;
    }
}
