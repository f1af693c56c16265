#include <criterion/criterion.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "util/objects.h"

static const char *function_at(const void *address)
{
    struct dl_phdr_info object;

    cr_assert(objects_find_containing(address, &object));
    return object_function_at(&object, address);
}

Test(objects, an_address_inside_an_exported_function_has_its_name)
{
    cr_assert_str_eq(function_at((const char *)dlsym(RTLD_DEFAULT, "lldiv") + 1), "lldiv");
    cr_assert_str_eq(function_at((const char *)criterion_run_all_tests + 1),
                     "criterion_run_all_tests");
}

Test(objects, code_that_is_not_exported_has_none)
{
    cr_assert_null(function_at((const void *)function_at));
    cr_assert_null(function_at((const void *)getauxval(AT_PHDR)));
}

Test(objects, the_heap_is_in_no_object)
{
    struct dl_phdr_info object;
    void *block = calloc(1, 1);

    cr_assert_not(objects_find_containing(block, &object));
    free(block);
}
