/* Loading code. Each image is kept for the guard, by the handles that lead to its kernels. */
#include "shim/guard/images.h"
#include "shim/hooks/calls.h"
#include "shim/report/knobs.h"
#include "shim/state/driver.h"
#include "shim/state/kernels.h"
#include "shim/submit/flush.h"

static bool uses_graphs(void)
{
    return knobs.mode == MODE_AUTO || knobs.mode == MODE_GRAPH;
}

static bool is_wanted(CUresult result)
{
    return result == CUDA_SUCCESS && uses_graphs();
}

static struct image *begin_load(const void *data, bool is_preserved)
{
    return uses_graphs() ? images_begin_load(data, is_preserved) : NULL;
}

static CUresult end_module_load(CUresult result, const CUmodule *module, struct image *image)
{
    images_end_load(image, result == CUDA_SUCCESS ? *module : NULL, driver_current_context());
    return result;
}

CUresult on_cuModuleLoadData(struct api *api, PFN_cuModuleLoadData_v2000 real, CUmodule *module,
                             const void *image)
{
    struct image *loading = begin_load(image, false);
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(module, image));
    return end_module_load(result, module, loading);
}

CUresult on_cuModuleLoadDataEx(struct api *api, PFN_cuModuleLoadDataEx_v2010 real, CUmodule *module,
                               const void *image, unsigned int numOptions, CUjit_option *options,
                               void **optionValues)
{
    struct image *loading = begin_load(image, false);
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(module, image, numOptions, options, optionValues));
    return end_module_load(result, module, loading);
}

CUresult on_cuModuleLoad(struct api *api, PFN_cuModuleLoad_v2000 real, CUmodule *module,
                         const char *fname)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL, real(module, fname));
    if (is_wanted(result))
        images_add_file(*module, driver_current_context(), fname);
    return result;
}

static bool promises_to_keep(const CUlibraryOption *options, void **values, unsigned count)
{
    for (unsigned i = 0; options && values && i < count; i++)
        if (options[i] == CU_LIBRARY_BINARY_IS_PRESERVED)
            return values[i] != NULL;
    return false;
}

CUresult on_cuLibraryLoadData(struct api *api, PFN_cuLibraryLoadData_v12000 real,
                              CUlibrary *library, const void *code, CUjit_option *jitOptions,
                              void **jitOptionsValues, unsigned int numJitOptions,
                              CUlibraryOption *libraryOptions, void **libraryOptionValues,
                              unsigned int numLibraryOptions)
{
    struct image *loading =
        begin_load(code, promises_to_keep(libraryOptions, libraryOptionValues, numLibraryOptions));
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL,
                   real(library, code, jitOptions, jitOptionsValues, numJitOptions, libraryOptions,
                        libraryOptionValues, numLibraryOptions));
    images_end_load(loading, result == CUDA_SUCCESS ? *library : NULL, NULL);
    return result;
}

CUresult on_cuLibraryLoadFromFile(struct api *api, PFN_cuLibraryLoadFromFile_v12000 real,
                                  CUlibrary *library, const char *fileName,
                                  CUjit_option *jitOptions, void **jitOptionsValues,
                                  unsigned int numJitOptions, CUlibraryOption *libraryOptions,
                                  void **libraryOptionValues, unsigned int numLibraryOptions)
{
    CUresult result;

    CALLS_ALLOCATE(result, api, NULL,
                   real(library, fileName, jitOptions, jitOptionsValues, numJitOptions,
                        libraryOptions, libraryOptionValues, numLibraryOptions));
    if (is_wanted(result))
        images_add_file(*library, NULL, fileName);
    return result;
}

CUresult on_cuLibraryGetModule(struct api *api, PFN_cuLibraryGetModule_v12000 real, CUmodule *pMod,
                               CUlibrary library)
{
    flush(&api->cause, ALL_STREAMS);

    CUresult result = real(pMod, library);

    if (is_wanted(result))
        images_add_alias(*pMod, driver_current_context(), library);
    return result;
}

/* Before CUDA 12.5 the driver cannot tell a kernel's library. */
CUresult on_cuLibraryGetKernel(struct api *api, PFN_cuLibraryGetKernel_v12000 real,
                               CUkernel *pKernel, CUlibrary library, const char *name)
{
    CUresult result = real(pKernel, library, name);

    (void)api;
    if (is_wanted(result) && kernels_library(*pKernel) != library)
        images_add_alias(*pKernel, NULL, library);
    return result;
}
