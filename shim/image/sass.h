/* Finds the traits of one function in its machine code (SASS). */
#pragma once

#include "shim/image/sass_decode.h"
#include "shim/image/traits.h"

struct sass_facts {
    unsigned traits;
    bool reads_addresses; /* of its module's variables */
};

/* `code` is one function, in whole instructions. If it `defers`, descriptors are not followed. */
struct sass_facts sass_scan(const struct sass_target *target, struct bytes code, bool defers);
