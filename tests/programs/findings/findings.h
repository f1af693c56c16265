/* Declares the function of each program in findings.def. */
#pragma once

#include "tests/programs/program.h"

/* Each runs SHORT_RUN steps, and whatever changes does so from step CHANGE_AT on. */
enum {
    SHORT_RUN = 60,
    CHANGE_AT = 30
};

#define FINDINGS_PROGRAM(suite, name) void suite##_##name(void);
#include "tests/programs/findings/findings.def"
#undef FINDINGS_PROGRAM

/* `bytes` of device memory, with the words of new_buffer(salt) at `offset`. */
CUdeviceptr new_buffer_at(size_t bytes, size_t offset, uint32_t salt);
