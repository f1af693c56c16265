/* The reader of device code, on what nvcc makes of samples.cu. */
#include <criterion/criterion.h>
#include <elf.h>
#include <stdio.h>

#include "tests/images/bounded.h"

enum {
    NEEDS_TMA = 1,
    NEEDS_LINKING = 2
};

static const struct {
    const char *name;
    unsigned trait;
    unsigned needs;
} samples[] = {
    {"grid_id_stored", TRAIT_GRID_ID, 0},
    {"grid_id_low_half", TRAIT_GRID_ID, 0},
    {"grid_id_high_half", TRAIT_GRID_ID, 0},
    {"grid_id_compared", TRAIT_GRID_ID, 0},
    {"grid_id_multiplied", TRAIT_GRID_ID, 0},
    {"grid_id_converted", TRAIT_GRID_ID, 0},
    {"grid_id_in_callee", TRAIT_GRID_ID, 0},
    {"harmless_neighbours", 0, 0},
    {"harmless_other_bank", 0, 0},
    {"managed_written", TRAIT_MANAGED, 0},
    {"device_launch_graph", TRAIT_DEVICE_LAUNCH, 0},
    {"device_launch_direct", TRAIT_DEVICE_LAUNCH, NEEDS_LINKING},
    {"device_launch_in_callee", TRAIT_DEVICE_LAUNCH, NEEDS_LINKING},
    {"device_launch_by_pointer", TRAIT_DEVICE_LAUNCH, NEEDS_LINKING},
    {"device_launch_memset", TRAIT_DEVICE_LAUNCH, NEEDS_LINKING},
    {"harmless_child", 0, NEEDS_LINKING},
    {"tensor_map_load", TRAIT_TENSOR_MAP, NEEDS_TMA},
    {"tensor_map_store", TRAIT_TENSOR_MAP, NEEDS_TMA},
    {"tensor_map_reduce", TRAIT_TENSOR_MAP, NEEDS_TMA},
    {"tensor_map_in_variable", TRAIT_TENSOR_MAP, NEEDS_TMA},
    {"tensor_map_beside_one_by_value", TRAIT_TENSOR_MAP, NEEDS_TMA},
    {"tensor_map_or_one_by_value", TRAIT_TENSOR_MAP, NEEDS_TMA},
    {"tensor_map_other_one_fenced", TRAIT_TENSOR_MAP, NEEDS_TMA},
    {"tensor_map_next_one_fenced", TRAIT_TENSOR_MAP, NEEDS_TMA},
    {"tensor_map_only_released", TRAIT_TENSOR_MAP, NEEDS_TMA},
    {"tensor_map_only_prefetched", TRAIT_TENSOR_MAP, NEEDS_TMA},
    {"harmless_fenced", 0, NEEDS_TMA},
    {"harmless_fenced_for_each_block", 0, NEEDS_TMA},
    {"harmless_by_value", 0, NEEDS_TMA},
    {"harmless_by_value_in_loop", 0, NEEDS_TMA},
    {"harmless_by_value_chosen", 0, NEEDS_TMA},
};

static const char *const one_of_each_kind[] = {"sm_90.cubin", "whole.ptx", "plain.fatbin",
                                               "lz4.fatbin", "zstd.fatbin"};

struct file {
    unsigned char *data;
    size_t size; /* with a final zero, which PTX needs */
};

static struct file read_file(const char *path)
{
    FILE *stream = fopen(path, "re");

    cr_assert_not_null(stream, "%s", path);
    fseek(stream, 0, SEEK_END);

    size_t size = (size_t)ftell(stream);
    struct file file = {calloc(1, size + 1), size + 1};

    rewind(stream);
    cr_assert_eq(fread(file.data, 1, size, stream), size);
    fclose(stream);
    return file;
}

static enum image_error scan(struct file file, unsigned target, struct traits *traits)
{
    return scan_bounded((struct bytes){file.data, file.size}, target, traits);
}

/* Without `is_exact`, a harmless kernel may be taken for a harmful one. */
static void expect_samples(const char *path, unsigned target, unsigned features, bool is_exact)
{
    struct file file = read_file(path);
    struct traits traits = {0};

    cr_assert_eq(scan(file, target, &traits), IMAGE_OK, "%s", path);
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        unsigned found = traits_find(&traits, samples[i].name);
        bool is_right = samples[i].trait ? found & samples[i].trait : found == 0 || !is_exact;

        if (samples[i].needs & ~features)
            is_right = found == TRAIT_UNREADABLE;
        cr_expect(is_right, "%s has the traits %#x in %s", samples[i].name, found, path);
    }
    traits_free(&traits);
    free(file.data);
}

Test(images, every_architecture)
{
    static const unsigned architectures[] = {ARCHITECTURES};

    for (size_t i = 0; i < sizeof architectures / sizeof *architectures; i++) {
        char path[32];

        snprintf(path, sizeof path, "sm_%u.cubin", architectures[i]);
        expect_samples(path, architectures[i], architectures[i] >= 90 ? NEEDS_TMA : 0, true);
    }
    expect_samples("sm_90a.cubin", 90, NEEDS_TMA, true);
}

/* The traits of a kernel with a descriptor by value, if it took the address from another word. */
static unsigned traits_with_address_from(uint64_t offset)
{
    const uint64_t mask = 0xffffffff0000ffff;
    const uint64_t uldc = 0x7ab9;
    struct file file = read_file("sm_90.cubin");
    struct traits traits = {0};

    for (uint64_t *word = (uint64_t *)file.data; word < (uint64_t *)(file.data + file.size - 8);
         word++)
        if ((*word & mask) == (0x198ULL << 38 | uldc))
            *word = (*word & ~mask) | offset << 38 | uldc;
    cr_assert_eq(scan(file, 90, &traits), IMAGE_OK);

    unsigned found = traits_find(&traits, "harmless_by_value");

    traits_free(&traits);
    free(file.data);
    return found;
}

/* As cuBLAS's kernels do, and nothing that nvcc compiles. */
Test(images, a_descriptor_may_be_reached_from_the_start_of_the_bank)
{
    cr_expect_eq(traits_with_address_from(0xc0), 0);
    cr_expect_eq(traits_with_address_from(0x210), TRAIT_TENSOR_MAP);
}

Test(images, linked_with_the_device_runtime)
{
    expect_samples("linked.cubin", 90, NEEDS_TMA | NEEDS_LINKING, true);
    expect_samples("linked_120.cubin", 120, NEEDS_TMA | NEEDS_LINKING, true);
}

Test(images, unoptimised_code_errs_on_the_safe_side)
{
    expect_samples("debug.cubin", 90, NEEDS_TMA, false);
}

Test(images, ptx)
{
    expect_samples("whole.ptx", 90, NEEDS_TMA, true);
    expect_samples("separate.ptx", 90, NEEDS_TMA | NEEDS_LINKING, true);
}

Test(images, fat_binaries_give_what_the_device_would_run)
{
    static const char *const paths[] = {"plain.fatbin", "lz4.fatbin", "zstd.fatbin"};

    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        expect_samples(paths[i], 86, 0, true);
        expect_samples(paths[i], 90, NEEDS_TMA, true);
        expect_samples(paths[i], 130, NEEDS_TMA, true); /* the PTX */
    }
}

static void expect_unreadable(struct file file, unsigned target, enum image_error error)
{
    struct traits traits = {0};

    cr_expect_eq(scan(file, target, &traits), error);
    cr_expect_eq(traits_find(&traits, "harmless_neighbours"), TRAIT_UNREADABLE);
    free(file.data);
}

Test(images, what_is_not_known_gets_the_careful_answer)
{
    struct file future = read_file("sm_90.cubin");
    struct file junk = {(unsigned char *)strdup("no image at all"), sizeof "no image at all"};

    future.data[offsetof(Elf64_Ehdr, e_flags) + 1] = 200;
    expect_unreadable(future, 200, IMAGE_UNKNOWN_ARCHITECTURE);
    expect_unreadable(junk, 90, IMAGE_UNKNOWN_KIND);
    expect_unreadable(read_file("lto.fatbin"), 90, IMAGE_OK);
    expect_unreadable(read_file("zstd.fatbin"), 75, IMAGE_OK);
}

/* Each cut lies at the end of its own allocation, so that a sanitizer sees any read beyond it. */
Test(images, an_image_cut_short_never_hides_a_trait)
{
    for (size_t i = 0; i < sizeof one_of_each_kind / sizeof *one_of_each_kind; i++) {
        struct file whole = read_file(one_of_each_kind[i]);
        unsigned refused = 0;

        for (size_t size = 1; size < whole.size; size += 1 + size / 40) {
            struct file cut = {memcpy(malloc(size), whole.data, size), size};
            struct traits traits = {0};

            cut.data[size - 1] = '\0';
            refused += scan(cut, 90, &traits) != IMAGE_OK;
            cr_expect_neq(traits_find(&traits, "grid_id_in_callee"), 0);
            cr_expect_neq(traits_find(&traits, "tensor_map_load"), 0);
            traits_free(&traits);
            free(cut.data);
        }
        cr_expect_gt(refused, 50, "%s", one_of_each_kind[i]);
        free(whole.data);
    }
}

Test(images, the_runtime_s_wrapper_is_followed)
{
    struct file file = read_file("lz4.fatbin");
    const struct {
        uint32_t magic, version;
        const void *fatbin;
    } wrapper = {0x466243b1, 1, NULL};
    struct file wrapped = {malloc(sizeof wrapper + file.size), sizeof wrapper + file.size};
    const void *inside = memcpy(wrapped.data + sizeof wrapper, file.data, file.size);
    struct traits traits = {0};

    memcpy(wrapped.data, &wrapper, sizeof wrapper);
    cr_expect_eq(scan(wrapped, 90, &traits), IMAGE_MALFORMED);
    memcpy(wrapped.data + 8, &inside, sizeof inside);
    cr_expect_eq(scan(wrapped, 90, &traits), IMAGE_OK);
    cr_expect_eq(traits_find(&traits, "grid_id_stored"), TRAIT_GRID_ID);
    traits_free(&traits);
    free(wrapped.data);
    free(file.data);
}
