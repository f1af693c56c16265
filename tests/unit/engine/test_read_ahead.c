#include <criterion/criterion.h>

#include "shim/guard/guard.h"
#include "shim/guard/images.h"
#include "shim/state/driver.h"
#include "util/spin.h"

enum {
    IMAGE_BYTES = 256 << 10,
    LONGEST_WAIT_MS = 4096,
};

static const char PTX[] = ".version 8.0\n.target sm_90\n.entry k()\n{\n    ret;\n}\n";
static const struct kernel KERNEL = {.name = "k"};
static char image[IMAGE_BYTES];
static char library, module;

static CUresult count_devices(int *count)
{
    *count = 0;
    return CUDA_SUCCESS;
}

static CUresult get_module(CUmodule *found, CUfunction function)
{
    (void)function;
    *found = (CUmodule)&module;
    return CUDA_SUCCESS;
}

static void load(void)
{
    driver.cuDeviceGetCount = count_devices;
    driver.cuFuncGetModule = get_module;
    images_remove(&library);
    memset(image, ' ', sizeof image - 1);
    memcpy(image, PTX, sizeof PTX - 1);
    images_add(&library, NULL, image, true);
    images_add_alias(&module, NULL, &library);
}

/* Asking begins the reading too, so each try loads the image again and waits longer. */
static bool is_read_ahead(CUkernel library_handle)
{
    struct code_facts facts;

    for (uint64_t ms = 1; ms <= LONGEST_WAIT_MS; ms *= 4) {
        load();
        guard_read_ahead((CUfunction)&library, (struct code){&KERNEL, library_handle});
        spin_sleep(ms * NS_PER_MS);
        if (images_find(&module, "k", &facts))
            return facts.traits == 0;
    }
    return false;
}

Test(read_ahead, a_large_image_is_otherwise_unread_when_first_asked_about)
{
    struct code_facts facts;

    load();
    cr_assert_not(images_find(&module, "k", &facts));
    images_remove(&library);
}

Test(read_ahead, covers_a_librarys_kernel)
{
    cr_assert(is_read_ahead((CUkernel)&library));
}

/* A library may hand out CUfunctions in place of CUkernels. */
Test(read_ahead, covers_a_function_of_a_librarys_module)
{
    cr_assert(is_read_ahead(NULL));
}
