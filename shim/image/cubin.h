/* A cubin: an ELF file with one section of machine code for each function. */
#pragma once

#include "shim/image/error.h"
#include "shim/image/traits.h"

enum image_error cubin_scan(struct bytes file, struct traits *traits);
