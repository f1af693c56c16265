/* Every test kernel. To add some, write a header like these and include it here. */
#pragma once

#include "tests/programs/kernels/arguments.h"
#include "tests/programs/kernels/arithmetic.h"
#include "tests/programs/kernels/pointers.h"
#include "tests/programs/kernels/waiting.h"
