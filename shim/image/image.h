/* Reads an image of device code, as given to cuModuleLoadData, and tells what its kernels do.
 *
 *     image.c       finds the parts of a fat binary that the devices would run, and unpacks them
 *     cubin.c       walks an ELF file's functions     sass.c, sass_tma.c   read their machine code
 *     ptx.c         walks PTX text's functions        ptx_tma.c            reads their TMA operands
 *     traits.c      keeps the answer for each kernel  sass_decode.c        decodes one instruction
 *
 * Nothing here calls the driver or trusts the image. NVIDIA documents neither fat binaries nor
 * machine code, so every layout and encoding is pinned by tests on what nvcc compiles. */
#pragma once

#include "shim/image/error.h"
#include "shim/image/traits.h"

enum {
    IMAGE_MAX_TARGETS = 8
};

struct image_reader {
    /* The devices' architectures, such as 90 for sm_90. A zero ends the list. */
    unsigned targets[IMAGE_MAX_TARGETS];
    /* An image comes with no size, so this is asked before any byte of it is read. */
    bool (*is_readable)(const void *start, size_t size);
};

/* Adds the image's kernels to `traits`, which is left empty on an error. */
enum image_error image_scan(const struct image_reader *reader, const void *image,
                            struct traits *traits);

/* How many bytes image_scan() would go through, once they are unpacked. */
uint64_t image_scan_size(const struct image_reader *reader, const void *image);

/* Completes "its image ". */
const char *image_error_text(enum image_error error);
