/* Why an image could not be read. */
#pragma once

enum image_error {
    IMAGE_OK,
    IMAGE_MALFORMED, /* or cut short */
    IMAGE_UNKNOWN_KIND,
    IMAGE_UNKNOWN_ARCHITECTURE,
    IMAGE_TOO_LARGE,
    IMAGE_NO_MEMORY,
};
