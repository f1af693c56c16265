/* Follows the TMA descriptors of one function's machine code: see origins.h. */
#pragma once

#include "shim/image/sass_decode.h"

bool sass_tma_is_sound(const struct sass_target *target, struct bytes code);
