/* A libFuzzer target for the reader of device code. */
#include <stdlib.h>
#include <string.h>

#include "tests/images/bounded.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct traits traits = {0};
    /* Text is read up to a zero or to the end of a page, and this input ends within one. */
    unsigned char *image = calloc(1, size + 1);

    memcpy(image, data, size);
    if (scan_bounded((struct bytes){image, size + 1}, size % 2 ? 120 : 90, &traits) != IMAGE_OK &&
        traits.count > 0)
        abort();
    free(image);
    traits_free(&traits);
    return 0;
}
