/* As many inputs as LayoutLM's compiled backward pass has. */
#pragma once

#include <stdint.h>

enum {
    INPUT_COUNT = 326
};

struct inputs {
    const uint32_t *all[INPUT_COUNT];
};
