/* Compiles the test kernels for a GPU. */
#include "tests/programs/kernels/all.h"
