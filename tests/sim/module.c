/* Loads and unloads code. Any image holds every kernel and variable in code.h's lists. */
#include "tests/sim/module.h"
#include <stdio.h>
#include <unistd.h>

#include "tests/sim/heap.h"

static CUresult module_create(CUmodule *module, CUcontext context)
{
    struct block *variables;
    TRY(heap_allocate(&variables, context, BLOCK_VARIABLES, code_variable_bytes()));
    memset(host_view(variables->base), 0, variables->size);
    *module = object_create(MODULE, sizeof **module, context);
    (*module)->variables = variables;
    return CUDA_SUCCESS;
}

void module_destroy(CUmodule module)
{
    for (CUfunction function = module->functions; function; function = function->next)
        object_destroy(&function->object);
    if (module->library)
        LL_DELETE(module->library->modules, module);
    heap_release(module->variables);
    object_destroy(&module->object);
}

static CUkernel kernel_in(CUlibrary library, const struct kernel_code *code)
{
    CUkernel kernel;
    LL_SEARCH_SCALAR(library->kernels, kernel, code, code);
    if (!kernel) {
        kernel = object_create(KERNEL, sizeof *kernel, NULL);
        kernel->code = code;
        kernel->library = library;
        LL_PREPEND(library->kernels, kernel);
    }
    return kernel;
}

static CUfunction function_in(CUmodule module, const struct kernel_code *code)
{
    CUfunction function;
    LL_SEARCH_SCALAR(module->functions, function, code, code);
    if (!function) {
        function = object_create(FUNCTION, sizeof *function, module->object.context);
        function->code = code;
        function->module = module;
        function->kernel = module->library ? kernel_in(module->library, code) : NULL;
        LL_PREPEND(module->functions, function);
    }
    return function;
}

static CUresult module_of(CUmodule *module, CUlibrary library, CUcontext context)
{
    LL_SEARCH_SCALAR(library->modules, *module, object.context, context);
    if (!*module) {
        TRY(module_create(module, context));
        (*module)->library = library;
        LL_PREPEND(library->modules, *module);
    }
    return CUDA_SUCCESS;
}

CUresult function_resolve(CUfunction *function, CUcontext context)
{
    if (object_is(*function, KERNEL)) {
        CUkernel kernel = (CUkernel)*function;
        CUmodule module;
        TRY(module_of(&module, kernel->library, context));
        *function = function_in(module, kernel->code);
    }
    REQUIRE(object_is(*function, FUNCTION) && (*function)->object.context == context,
            CUDA_ERROR_INVALID_HANDLE);
    return CUDA_SUCCESS;
}

CUresult sim_cuModuleLoadData(CUmodule *module, const void *image)
{
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE(module && image, CUDA_ERROR_INVALID_VALUE);
    return module_create(module, context);
}

// NOLINTBEGIN(readability-non-const-parameter)
CUresult sim_cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                                CUjit_option *options, void **values)
// NOLINTEND(readability-non-const-parameter)
{
    REQUIRE(!count || (options && values), CUDA_ERROR_INVALID_VALUE);
    return sim_cuModuleLoadData(module, image);
}

CUresult sim_cuModuleLoad(CUmodule *module, const char *path)
{
    REQUIRE(path && access(path, R_OK) == 0, CUDA_ERROR_FILE_NOT_FOUND);
    return sim_cuModuleLoadData(module, path);
}

CUresult sim_cuModuleUnload(CUmodule module)
{
    REQUIRE_HANDLE(module, MODULE);
    REQUIRE(!module->library, CUDA_ERROR_NOT_PERMITTED);
    queue_drain(module->object.context);
    module_destroy(module);
    return CUDA_SUCCESS;
}

CUresult sim_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    REQUIRE_HANDLE(module, MODULE);
    const char *suffix = strchr(name, '$');
    char stem[64];
    snprintf(stem, sizeof stem, "%.*s", (int)strcspn(name, "$"), name);
    const struct kernel_code *code = code_find_kernel(stem);
    REQUIRE(code, CUDA_ERROR_NOT_FOUND);
    *function = function_in(module, code);
    if (suffix)
        snprintf((*function)->alias, sizeof(*function)->alias, "%s", name);
    return CUDA_SUCCESS;
}

CUresult sim_cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module,
                                  const char *name)
{
    REQUIRE_HANDLE(module, MODULE);
    const struct variable *variable = code_find_variable(name);
    REQUIRE(variable, CUDA_ERROR_NOT_FOUND);
    if (address)
        *address = module->variables->base + variable->offset;
    if (size)
        *size = variable->size;
    return CUDA_SUCCESS;
}

// NOLINTBEGIN(readability-non-const-parameter): the driver's prototype
CUresult sim_cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options,
                               void **values, unsigned count)
// NOLINTEND(readability-non-const-parameter)
{
    REQUIRE(library && image && (!jit_count || (jit_options && jit_values)) &&
                (!count || (options && values)),
            CUDA_ERROR_INVALID_VALUE);
    *library = object_create(LIBRARY, sizeof **library, NULL);
    return CUDA_SUCCESS;
}

CUresult sim_cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                                   void **jit_values, unsigned jit_count, CUlibraryOption *options,
                                   void **values, unsigned count)
{
    REQUIRE(path && access(path, R_OK) == 0, CUDA_ERROR_FILE_NOT_FOUND);
    return sim_cuLibraryLoadData(library, path, jit_options, jit_values, jit_count, options, values,
                                 count);
}

CUresult sim_cuLibraryUnload(CUlibrary library)
{
    REQUIRE_HANDLE(library, LIBRARY);
    if (library->modules)
        queue_drain(NULL);
    while (library->modules)
        module_destroy(library->modules);
    for (CUkernel kernel = library->kernels; kernel; kernel = kernel->next)
        object_destroy(&kernel->object);
    object_destroy(&library->object);
    return CUDA_SUCCESS;
}

CUresult sim_cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    REQUIRE_HANDLE(library, LIBRARY);
    const struct kernel_code *code = code_find_kernel(name);
    REQUIRE(code, CUDA_ERROR_NOT_FOUND);
    *kernel = kernel_in(library, code);
    return CUDA_SUCCESS;
}

CUresult sim_cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE_HANDLE(library, LIBRARY);
    return module_of(module, library, context);
}

CUresult sim_cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library,
                                const char *name)
{
    CUmodule module;
    TRY(sim_cuLibraryGetModule(&module, library));
    return sim_cuModuleGetGlobal_v2(address, size, module, name);
}

CUresult sim_cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    CUcontext context;
    TRY(context_current(&context));
    REQUIRE_HANDLE(kernel, KERNEL);
    *function = (CUfunction)kernel;
    return function_resolve(function, context);
}
