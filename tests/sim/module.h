/* Modules with their functions, and libraries with their kernels. */
#pragma once

#include "tests/sim/code.h"
#include "tests/sim/context.h"

struct attributes {
    int values[CU_FUNC_ATTRIBUTE_MAX];
    bool is_set[CU_FUNC_ATTRIBUTE_MAX];
    CUfunc_cache cache_config;
    bool has_cache_config;
};

struct CUlib_st {
    struct object object;
    CUkernel kernels;
    CUmodule modules; /* one for each context that has used it */
};

struct CUkern_st {
    struct object object;
    const struct kernel_code *code;
    CUlibrary library;
    struct attributes attributes[MAX_DEVICES];
    CUkernel next;
};

struct CUmod_st {
    struct object object;
    CUlibrary library; /* or NULL */
    CUfunction functions;
    struct block *variables;
    CUmodule next;
};

struct CUfunc_st {
    struct object object;
    const struct kernel_code *code;
    char alias[32]; /* the name that it was asked for, if that has a suffix */
    CUmodule module;
    CUkernel kernel;              /* or NULL */
    struct attributes attributes; /* these override the kernel's */
    CUfunction next;
};

void module_destroy(CUmodule module);

/* Replaces a handle of either kind with the function that it means in this context. */
CUresult function_resolve(CUfunction *function, CUcontext context);

int function_attribute(CUfunction function, CUfunction_attribute attribute);
CUfunc_cache function_cache_config(CUfunction function);
