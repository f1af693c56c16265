/* A large image, whose TMA descriptors are followed only for the kernels that are asked about. */
#include <criterion/criterion.h>
#include <elf.h>
#include <stdio.h>

#include "shim/guard/images.h"
#include "shim/state/driver.h"
#include "util/spin.h"

enum {
    HALF = 1 << 20,
    PATIENCE_MS = 20000,
};

static _Alignas(Elf64_Ehdr) unsigned char image[2 * HALF];

static CUresult count_devices(int *count)
{
    *count = 0;
    return CUDA_SUCCESS;
}

/* A cubin ends with its section headers, so moving them makes it large. */
static void load(void)
{
    FILE *stream = fopen("sm_90.cubin", "re");
    Elf64_Ehdr *header = (Elf64_Ehdr *)image;

    cr_assert_not_null(stream);
    cr_assert_lt(fread(image, 1, HALF, stream), HALF);
    fclose(stream);
    memcpy(image + HALF, image + header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
    header->e_shoff = HALF;
    driver.cuDeviceGetCount = count_devices;
    images_end_load(images_begin_load(image, true), image, NULL);
}

static void unload(void)
{
    images_remove(image);
}

static unsigned await_traits(const char *name)
{
    struct code_facts facts;

    for (int ms = 0; !images_find(image, name, &facts); ms++) {
        cr_assert_lt(ms, PATIENCE_MS, "%s is never read", name);
        spin_sleep(NS_PER_MS);
    }
    return facts.traits;
}

TestSuite(deferred, .init = load, .fini = unload);

Test(deferred, a_kernel_that_is_asked_about_later_has_no_answer_until_it_is_followed)
{
    struct code_facts facts;

    cr_assert_eq(await_traits("harmless_by_value"), 0);
    cr_assert_not(images_find(image, "tensor_map_load", &facts));
    cr_assert_eq(await_traits("tensor_map_load"), TRAIT_TENSOR_MAP);
    cr_assert_eq(await_traits("harmless_fenced"), 0);
}

Test(deferred, other_answers_stand_while_the_image_is_read_again)
{
    struct code_facts facts;

    cr_assert_eq(await_traits("tensor_map_store"), TRAIT_TENSOR_MAP);
    images_read_ahead(image, "harmless_by_value");
    cr_assert(images_find(image, "tensor_map_store", &facts) && facts.traits == TRAIT_TENSOR_MAP);
    cr_assert(images_find(image, "grid_id_stored", &facts) && facts.traits == TRAIT_GRID_ID);
    cr_assert_eq(await_traits("harmless_by_value"), 0);
    cr_assert(images_find(image, "tensor_map_store", &facts) && facts.traits == TRAIT_TENSOR_MAP);
}
