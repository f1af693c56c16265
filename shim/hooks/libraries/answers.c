#include "shim/hooks/libraries/answers.h"

#include "shim/hooks/libraries/support.h"

enum {
    ARG_WANTED = 7,
    ARG_RESULTS,
    ARG_FOUND,

    /* A result begins with its algorithm, and ends in unwritten bytes. */
    RESULT_SIZE = 80,
    RESULT_STRIDE = 96,

    ALGORITHM_ID = 0,
    ALGORITHM_ATTRIBUTES = 32, /* cuBLASLt 13.1 has ten, with a gap in their numbers */
};

/* What the library writes after the last result that it finds is not documented. */
bool answers_record(struct recording *recording, const uint64_t *args)
{
    if (*(const int *)args[ARG_FOUND] != (int)args[ARG_WANTED])
        return false;
    for (uint64_t i = 0; i < args[ARG_WANTED]; i++) {
        void *result = recording_extend(recording, RESULT_SIZE);

        if (!result)
            return false;
        memcpy(result, (const void *)(args[ARG_RESULTS] + i * RESULT_STRIDE), RESULT_SIZE);
    }
    return true;
}

void answers_give(const struct recording *recording, const uint64_t *args)
{
    for (uint64_t i = 0; i < args[ARG_WANTED]; i++)
        memcpy((void *)(args[ARG_RESULTS] + i * RESULT_STRIDE), recording->bytes + i * RESULT_SIZE,
               RESULT_SIZE);
    *(int *)args[ARG_FOUND] = (int)args[ARG_WANTED];
}

/* The library wants each attribute's exact size, which it tells when given none. */
static bool read_attribute(const void *algorithm, int attribute, uint64_t *value)
{
    size_t size = 0;

    *value = 0;
    return LIBRARY_CALL(cublasLtMatmulAlgoConfigGetAttribute, (uintptr_t)algorithm, attribute, 0, 0,
                        (uintptr_t)&size) == 0 &&
           size <= sizeof *value &&
           LIBRARY_CALL(cublasLtMatmulAlgoConfigGetAttribute, (uintptr_t)algorithm, attribute,
                        (uintptr_t)value, size, (uintptr_t)&size) == 0;
}

/* An algorithm has padding, in which the library leaves stale bytes now and then. */
static bool algorithms_match(const void *a, const void *b)
{
    uint64_t first;
    uint64_t second;

    if (memcmp(a, b, LT_ALGORITHM_SIZE) == 0)
        return true;
    for (int attribute = 0; attribute < ALGORITHM_ATTRIBUTES; attribute++) {
        bool exists = read_attribute(a, attribute, &first);

        if (exists != read_attribute(b, attribute, &second) || first != second ||
            (!exists && attribute == ALGORITHM_ID))
            return false;
    }
    return true;
}

bool answers_match(const struct recording *a, const struct recording *b)
{
    for (size_t at = 0; at < a->size; at += RESULT_SIZE)
        if (!algorithms_match(a->bytes + at, b->bytes + at) ||
            memcmp(a->bytes + at + LT_ALGORITHM_SIZE, b->bytes + at + LT_ALGORITHM_SIZE,
                   RESULT_SIZE - LT_ALGORITHM_SIZE) != 0)
            return false;
    return true;
}
