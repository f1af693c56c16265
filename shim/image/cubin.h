/* A cubin: an ELF file with one section of machine code for each function. */
#pragma once

#include "shim/image/image.h"

enum image_error cubin_scan(struct bytes file, struct traits *traits);
