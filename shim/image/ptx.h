/* PTX: the text that the driver compiles when an image has no machine code for the device. */
#pragma once

#include "shim/image/error.h"
#include "shim/image/traits.h"

enum image_error ptx_scan(struct bytes text, struct traits *traits);
