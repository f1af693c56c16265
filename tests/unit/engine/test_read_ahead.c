#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>

#include "shim/guard/guard.h"
#include "shim/guard/images.h"
#include "shim/state/driver.h"
#include "util/spin.h"

enum {
    IMAGE_BYTES = 256 << 10,
    LARGEST_PAGE = 64 << 10,
    LONGEST_WAIT_MS = 4096,
};

static const char PTX[] = ".version 8.0\n.target sm_90\n.entry k()\n{\n    ret;\n}\n";
static const struct kernel KERNEL = {.name = "k"};
static _Alignas(LARGEST_PAGE) char image[IMAGE_BYTES];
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

static struct image *begin_load(bool is_preserved)
{
    driver.cuDeviceGetCount = count_devices;
    driver.cuFuncGetModule = get_module;
    images_remove(&library);
    memset(image, ' ', sizeof image - 1);
    memcpy(image, PTX, sizeof PTX - 1);
    return images_begin_load(image, is_preserved);
}

static void load(void)
{
    images_end_load(begin_load(true), &library, NULL);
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

static bool is_known_harmless(void)
{
    struct code_facts facts;

    return images_find(&library, "k", &facts) && facts.traits == 0;
}

/* The first load of a process is read after the driver's call, and the others during it. */
Test(read_ahead, an_image_that_is_not_preserved_may_go_as_soon_as_it_is_loaded)
{
    for (int i = 0; i < 20; i++) {
        images_end_load(begin_load(false), &library, NULL);
        memset(image, 0, sizeof image);
        cr_assert(is_known_harmless());
    }
}

static bool has_reading_thread(void)
{
    glob_t threads;
    bool is_found = false;

    cr_assert_eq(glob("/proc/self/task/*/comm", 0, NULL, &threads), 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *file = fopen(threads.gl_pathv[i], "re");
        char name[32];

        is_found |= file && fgets(name, sizeof name, file) && strcmp(name, "cgshim-read\n") == 0;
        if (file)
            fclose(file);
    }
    globfree(&threads);
    return is_found;
}

Test(read_ahead, such_an_image_is_read_while_the_driver_loads_it)
{
    load();

    struct image *loading = begin_load(false);

    for (int ms = 0; has_reading_thread(); ms++) {
        cr_assert_lt(ms, LONGEST_WAIT_MS);
        spin_sleep(NS_PER_MS);
    }
    cr_assert_eq(mprotect(image, sizeof image, PROT_NONE), 0);
    images_end_load(loading, &library, NULL);
    cr_assert_eq(mprotect(image, sizeof image, PROT_READ | PROT_WRITE), 0);
    cr_assert(is_known_harmless());
}

Test(read_ahead, a_load_that_fails_leaves_nothing)
{
    load();
    images_end_load(begin_load(false), NULL, NULL);
    memset(image, 0, sizeof image);
    cr_assert_not(is_known_harmless());
}
