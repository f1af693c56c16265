/* A library that the program loads late, and that calls one function on the program's handle. */
#include "tests/libraries/libraries.h"

int plugin_change(struct blas *handle, int value);

int plugin_change(struct blas *handle, int value)
{
#if defined(LOGS)
    return cublasLoggerConfigure(value, 0, 0, NULL) + cublasSetMathMode(handle, value);
#elif defined(NEWER)
    return cublasSetSomethingNew(handle, value);
#elif defined(UNDOCUMENTED)
    return cublasSetEnvironmentMode(handle, value);
#elif defined(BY_ADDRESS)
    static int (*volatile setter)(struct blas *, int) = cublasSetMathMode;

    return setter(handle, value);
#elif defined(OWN_COPY)
    /* The second setter is not bound until cgshim has examined the plugin. */
    int status = cublasCreate_v2(&handle);

    status += value == 1 ? cublasSetMathMode(handle, 1) : cublasSetAtomicsMode(handle, 1);
    return status + cublasDestroy_v2(handle);
#elif defined(IN_PLACE)
    uint64_t layout[8];

    return cublasLtMatrixLayoutInit_internal((void *)layout, sizeof layout, 0, 1, 1, 1) +
           cublasSetMathMode(handle, value);
#else
    return cublasSetMathMode(handle, value);
#endif
}
