/* Declares the function of each scenario. */
#pragma once

#include "tests/programs/program.h"

#define SCENARIO(suite, name, ...) void suite##_##name(void);
#include "tests/programs/scenarios.def"
#undef SCENARIO
