#include "shim/hooks/libraries/support.h"

#include <stdlib.h>

#include "shim/report/log.h"
#include "util/inlining.h"

enum support {
    SUPPORT_UNASKED,
    SUPPORT_YES,
    SUPPORT_NO
};

/* libraryPropertyType */
enum {
    PROPERTY_MAJOR,
    PROPERTY_MINOR
};

static const struct {
    const char *name;
    struct library_call *get_property;
    int oldest, newest; /* major versions; cuBLASLt has lt_versions instead */
} libraries[LIBRARY_COUNT] = {
    [LIBRARY_BLAS] = {"cuBLAS", LIBRARY_ROW(cublasGetProperty), 12, 13},
    [LIBRARY_LT] = {"cuBLASLt", .get_property = LIBRARY_ROW(cublasLtGetProperty)},
    [LIBRARY_DNN] = {"cuDNN", LIBRARY_ROW(cudnnGetProperty), 9, 9},
};

/* The sizes are those in each release's headers, and what its Create functions allocate. Before
 * 12.3 they may allocate less than the headers say, so check both before adding a release. */
static const struct lt_version lt_versions[] = {
    {12, 3, 9, {256, 64, 64}, 0},
    {13, 0, 0, {256, 64, 64}, 0},
    {13, 1, 1, {256, 64, 64}, 38},
    {13, 2, 11, {256, 112, 96}, 40},
};

/* With any of these on, a skipped call would be missing from a log or a timeline. */
static const char *const logging_variables[] = {
    "CUBLAS_LOGINFO_DBG", "CUBLAS_NVTX_LEVEL",   "CUBLASLT_LOG_LEVEL",
    "CUBLASLT_LOG_MASK",  "CUBLASLT_NVTX_LEVEL", "CUDNN_LOGLEVEL_DBG",
    "CUDNN_LOGINFO_DBG",  "CUDNN_LOGWARN_DBG",   "CUDNN_NVTX_LEVEL",
};

static _Atomic enum support states[LIBRARY_COUNT];
static _Atomic(const struct lt_version *) lt_version;

void support_end(enum library library, const char *subject, const char *why)
{
    if (atomic_exchange(&states[library], SUPPORT_NO) != SUPPORT_NO)
        log_info("no call of %s is skipped: %s %s", libraries[library].name, subject, why);
    /* A cuBLAS handle also serves as one of cuBLASLt. */
    if (library == LIBRARY_BLAS)
        states[LIBRARY_LT] = SUPPORT_NO;
}

static const char *find_logging_variable(void)
{
    for (size_t i = 0; i < sizeof logging_variables / sizeof *logging_variables; i++) {
        const char *value = getenv(logging_variables[i]);

        if (value && value[strspn(value, "0")] != '\0')
            return logging_variables[i];
    }
    return NULL;
}

static bool has_getters(enum library library)
{
    for (const struct library_call *call = library_table; call < library_table + LIBRARY_ROWS;
         call++)
        if (call->library == library && call->class == CALL_GETTER && !call->real)
            return false;
    return true;
}

static int property(enum library library, int which)
{
    int value = -1;

    library_call_real(libraries[library].get_property, (uint64_t[]){which, (uintptr_t)&value});
    return value;
}

static bool has_known_version(enum library library)
{
    int major = property(library, PROPERTY_MAJOR);
    int minor = property(library, PROPERTY_MINOR);

    if (library != LIBRARY_LT)
        return major >= libraries[library].oldest && major <= libraries[library].newest;
    for (const struct lt_version *known = lt_versions;
         known < lt_versions + sizeof lt_versions / sizeof *lt_versions; known++)
        if (major == known->major && minor >= known->first_minor && minor <= known->last_minor)
            lt_version = known;
    return lt_version != NULL;
}

SLOW_PATH static void examine(enum library library)
{
    const char *variable = find_logging_variable();

    if (variable)
        support_end(library, variable, "is set");
    else if (!has_getters(library) || !has_known_version(library))
        support_end(library, "its version", "is not one that cgshim knows");
    else
        atomic_compare_exchange_strong(&states[library], &(enum support){SUPPORT_UNASKED},
                                       SUPPORT_YES);
}

bool support_covers(enum library library)
{
    if (states[library] == SUPPORT_UNASKED)
        examine(library);
    return states[library] == SUPPORT_YES;
}

const struct lt_version *support_lt_version(void)
{
    return lt_version;
}
