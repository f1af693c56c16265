/* `findings_program SUITE/NAME` runs one of the programs in findings.def. */
#include "tests/programs/findings/findings.h"

CUdeviceptr new_buffer_at(size_t bytes, size_t offset, uint32_t salt)
{
    CUdeviceptr source = new_buffer(salt);
    CUdeviceptr buffer;
    CHECK(cuMemAlloc(&buffer, bytes));
    CHECK(cuMemsetD8(buffer, (unsigned char)salt, bytes));
    CHECK(cuMemcpyDtoD(buffer + offset, source, BYTES));
    CHECK(cuCtxSynchronize());
    return buffer;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
#define FINDINGS_PROGRAM(suite, name)                          \
    if (argc == 2 && strcmp(argv[1], #suite "/" #name) == 0) { \
        suite##_##name();                                      \
        return EXIT_SUCCESS;                                   \
    }
#include "tests/programs/findings/findings.def"
    fputs("usage: findings_program SUITE/NAME, from findings.def\n", stderr);
    return 2;
}
