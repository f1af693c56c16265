/* A libFuzzer target for the reader of device code. */
#include <stdlib.h>

#include "tests/images/bounded.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct traits traits = {0};

    if (scan_bounded((struct bytes){data, size}, size % 2 ? 120 : 90, &traits) != IMAGE_OK &&
        traits.count > 0)
        abort();
    traits_free(&traits);
    return 0;
}
