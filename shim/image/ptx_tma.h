/* Follows the TMA descriptors of one PTX function: see origins.h. */
#pragma once

#include "shim/image/bytes.h"

static inline bool ptx_uses_tensor_map(struct bytes opcode)
{
    return bytes_start_with(opcode, "cp.async.bulk.tensor") ||
           bytes_start_with(opcode, "cp.reduce.async.bulk.tensor");
}

bool ptx_tma_is_sound(struct bytes body);
