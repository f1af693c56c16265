/* The frames of call stacks: each distinct one is named once, and never freed. Any thread may call
 * these. They return NULL if no more can be kept. */
#pragma once

#include "shim/state/python.h"

struct frame {
    const char *file;     /* Python source, or the object that holds native code */
    const char *function; /* empty if it is not known */
    uint64_t address;     /* of native code, as its object's debug information has it; or 0 */
    uint32_t line;
    bool is_library; /* Python that was installed or generated, and so is not the user's own */
};

const struct frame *frames_python(struct python_frame frame);

/* For an address whose object stays loaded, such as a return address of this thread. It locks the
 * loader's list, so hold no lock of ours. */
const struct frame *frames_native(const void *address);
