/* Readable kernel names. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/tracker/program.h"
#include "util/names.h"

static const struct {
    const char *symbol;
    const char *readable;
} NAMES[] = {
    {"triton_poi_fused_add_0", "triton_poi_fused_add_0"},
    {"_Z6jacobiPKfPfi", "jacobi"},
    {"_ZL5scalePf", "scale"},
    {"_Z4fillIdLb1ELin3EEvPT_", "fill<double, true, -3>"},
    {"_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEE"
     "viT0_T1_",
     "vectorized_elementwise_kernel<4, CUDAFunctor_add<float>, array<char*, 3>>"},
    {"_ZN2at6native29vectorized_elementwise_kernelILi4EZZZNS0_18GeluCUDAKernelImplERNS_18TensorIte"
     "ratorBaseENS0_8GeluTypeEENKUlvE_clEvENKUlvE2_clEvEUlN3c108BFloat16EE_St5arrayIPcLm2EEEEviT0_"
     "T1_",
     "vectorized_elementwise_kernel<4, GeluCUDAKernelImpl, array<char*, 2>>"},
    {"_ZN2at6native18elementwise_kernelILi128ELi2EZNS0_22gpu_kernel_impl_nocastINS0_15CUDAFunctor_"
     "addIfEEEEvRNS_18TensorIteratorBaseERKT_EUliE_EEviT1_",
     "elementwise_kernel<128, 2, gpu_kernel_impl_nocast<CUDAFunctor_add<float>>>"},
    {"_ZN2at6native12_GLOBAL__N_125multi_tensor_apply_kernelINS1_18TensorListMetadataILi2EEENS1_14"
     "UnaryOpFunctorIfLi2ELi1ELi1EEEJNS0_4SqrtIfEEEEEvT_T0_DpT1_",
     "multi_tensor_apply_kernel<TensorListMetadata<2>, UnaryOpFunctor<float, 2, 1, 1>, "
     "Sqrt<float>>"},
    {"_Z5applyIXadL_Z4reluPfEEEvv", "apply<relu>"},
    {"_Z4pickIiXplLi1ELi2EEEvv", "pick<int..."},
    {"_Z", "_Z"},
    {"_Z99short", "_Z99short"},
    {"line\nbreak\x1b[0m", "line?break?[0m"},
    {NULL, "(unknown)"},
};

enum {
    NAME_COUNT = sizeof NAMES / sizeof *NAMES
};

Test(names, keep_what_tells_kernels_apart)
{
    char out[READABLE_NAME_SIZE];

    for (int i = 0; i < NAME_COUNT; i++)
        cr_expect_str_eq(names_readable(NAMES[i].symbol, out), NAMES[i].readable, "got %s", out);
}

Test(names, long_and_deep_names_are_cut_short)
{
    static char symbol[1 << 20];
    char out[READABLE_NAME_SIZE];

    memset(symbol, 'P', sizeof symbol - 1);
    cr_assert_eq(strlen(names_readable(symbol, out)), READABLE_NAME_SIZE - 1);
    cr_assert_str_eq(out + READABLE_NAME_SIZE - 5, "P...");
    symbol[sprintf(symbol, "_Z1fI")] = 'P';
    cr_assert_str_eq(names_readable(symbol, out), "f...");
}

Test(names, damaged_names_stay_in_bounds)
{
    static const char alphabet[] = "_0129ZNEILJXSTUPDFABKlicdt";
    char out[READABLE_NAME_SIZE];
    int unterminated = 0;

    for (int round = 0; round < 50000; round++) {
        const char *original = NAMES[random_below(NAME_COUNT - 1)].symbol;
        uint32_t length = 1 + random_below((uint32_t)strlen(original));
        char *symbol = strndup(original, length);

        for (uint32_t changes = random_below(4); changes > 0; changes--)
            symbol[random_below(length)] = alphabet[random_below(sizeof alphabet - 1)];
        memset(out, 'x', sizeof out);
        unterminated += !memchr(names_readable(symbol, out), '\0', sizeof out);
        free(symbol);
    }
    cr_assert_eq(unterminated, 0);
}
