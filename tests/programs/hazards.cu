/* Compiles the kernels that need the device runtime, or a GPU with TMA. */
#include "tests/programs/kernels/arithmetic.h"
#include "tests/programs/kernels/hazards.h"
