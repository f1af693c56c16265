/* A stand-in for cuBLASLt 13.1. Like the real one, it leaves a part of each descriptor unwritten.
 */
#include <stdatomic.h>

#include "tests/libraries/stand_ins/common.h"

enum {
    MATMUL_SIZE = 256,
    LAYOUT_SIZE = 64,
    PREFERENCE_SIZE = 64,
};

/* Each has what matters at its very end. */
struct lt_matmul {
    uint64_t emulation, unwritten[22], attributes[MATMUL_BIAS_POINTER + 1];
};

struct lt_layout {
    uint64_t unwritten[4], values[4];
};

struct lt_preference {
    uint64_t unwritten[7], workspace_size;
};

_Static_assert(sizeof(struct lt_matmul) == MATMUL_SIZE, "");
_Static_assert(sizeof(struct lt_layout) == LAYOUT_SIZE, "");
_Static_assert(sizeof(struct lt_preference) == PREFERENCE_SIZE, "");

static void *allocate_dirty(size_t size)
{
    static atomic_uint count;
    uint32_t *words = malloc(size);

    EXPECT(words != NULL);
    for (size_t i = 0; words && i < size / sizeof *words; i++)
        words[i] = count++;
    return words;
}

int cublasLtGetProperty(int which, int *value)
{
    return stand_in_property("STAND_IN_LT", "13.1", which, value);
}

static uint64_t *attribute(struct lt_matmul *matmul, int which)
{
    if (which == MATMUL_EMULATION_DESCRIPTOR)
        return &matmul->emulation;
    return &matmul->attributes[which];
}

int cublasLtMatmulDescInit_internal(struct lt_matmul *matmul, size_t size, int compute_type,
                                    int scale_type)
{
    EXPECT(size == sizeof *matmul);
    matmul->emulation = 0;
    memset(matmul->attributes, 0, sizeof matmul->attributes);
    *attribute(matmul, 0) = compute_type;
    *attribute(matmul, MATMUL_SCALE_TYPE) = scale_type;
    return 0;
}

int cublasLtMatmulDescCreate(struct lt_matmul **matmul, int compute_type, int scale_type)
{
    *matmul = allocate_dirty(MATMUL_SIZE);
    return cublasLtMatmulDescInit_internal(*matmul, MATMUL_SIZE, compute_type, scale_type);
}

int cublasLtMatmulDescSetAttribute(struct lt_matmul *matmul, int which, const void *value,
                                   size_t size)
{
    memcpy(attribute(matmul, which), value, size);
    return 0;
}

int cublasLtMatmulDescGetAttribute(struct lt_matmul *matmul, int which, void *value, size_t size,
                                   size_t *written)
{
    memcpy(value, attribute(matmul, which), size);
    *written = size;
    return 0;
}

int cublasLtMatmulDescDestroy(struct lt_matmul *matmul)
{
    free(matmul);
    return 0;
}

int cublasLtMatrixLayoutInit_internal(struct lt_layout *layout, size_t size, int type,
                                      uint64_t rows, uint64_t columns, int64_t ld)
{
    EXPECT(size == sizeof *layout);
    memcpy(layout->values, (uint64_t[]){type, ld, columns, rows}, sizeof layout->values);
    return 0;
}

int cublasLtMatrixLayoutCreate(struct lt_layout **layout, int type, uint64_t rows, uint64_t columns,
                               int64_t ld)
{
    *layout = allocate_dirty(LAYOUT_SIZE);
    return cublasLtMatrixLayoutInit_internal(*layout, LAYOUT_SIZE, type, rows, columns, ld);
}

int cublasLtMatrixLayoutDestroy(struct lt_layout *layout)
{
    free(layout);
    return 0;
}

int cublasLtMatmulPreferenceInit_internal(struct lt_preference *preference, size_t size)
{
    EXPECT(size == sizeof *preference);
    preference->workspace_size = 0;
    return 0;
}

int cublasLtMatmulPreferenceCreate(struct lt_preference **preference)
{
    *preference = allocate_dirty(PREFERENCE_SIZE);
    return cublasLtMatmulPreferenceInit_internal(*preference, PREFERENCE_SIZE);
}

int cublasLtMatmulPreferenceSetAttribute(struct lt_preference *preference, int which,
                                         const void *value, size_t size)
{
    EXPECT(which == PREFERENCE_MAX_WORKSPACE);
    memcpy(&preference->workspace_size, value, size);
    return 0;
}

int cublasLtMatmulPreferenceDestroy(struct lt_preference *preference)
{
    free(preference);
    return 0;
}

static uint64_t hash_problem(const struct lt_matmul *matmul, const struct lt_layout *layouts[4])
{
    uint64_t hash = hash_bytes(matmul->attributes[MATMUL_BIAS_POINTER] % 256, matmul->attributes,
                               MATMUL_BIAS_POINTER * sizeof hash);

    for (int i = 0; i < 4; i++)
        hash = hash_bytes(hash, layouts[i]->values, sizeof layouts[i]->values);
    return matmul->emulation ? hash_mix(hash, *(const uint64_t *)matmul->emulation) : hash;
}

/* It finds two algorithms at most. */
int cublasLtMatmulAlgoGetHeuristic(struct blas *handle, struct lt_matmul *matmul,
                                   struct lt_layout *a, struct lt_layout *b, struct lt_layout *c,
                                   struct lt_layout *d, struct lt_preference *preference,
                                   int wanted, struct lt_result *results, int *found)
{
    static uint64_t answers;
    uint64_t hash = hash_problem(matmul, (const struct lt_layout *[]){a, b, c, d});

    (void)handle;
    for (*found = 0; *found < wanted && *found < 2; ++*found) {
        memset(&results[*found], 0, offsetof(struct lt_result, reserved));
        results[*found].algorithm[7] = SALT(hash, preference->workspace_size, *found);
        results[*found].waves = (float)(hash % 8);
        if (has_quirk("pads_answers"))
            results[*found].algorithm[4] = ++answers;
        if (has_quirk("changes_its_mind")) /* once cgshim has begun to skip it */
            results[*found].algorithm[0] = ++answers > 4;
    }
    return 0;
}

/* The first and the last word are attributes, and the rest is padding. */
int cublasLtMatmulAlgoConfigGetAttribute(const uint64_t *algorithm, int which, void *value,
                                         size_t size, size_t *written)
{
    if ((which != 0 && which != 7) || (size != 0 && size != sizeof *algorithm))
        return STATUS_INVALID_VALUE;
    if (size != 0)
        memcpy(value, &algorithm[which], size);
    *written = sizeof *algorithm;
    return 0;
}

int cublasLtMatmul(struct blas *handle, struct lt_matmul *matmul, const void *alpha, CUdeviceptr a,
                   struct lt_layout *a_layout, CUdeviceptr b, struct lt_layout *b_layout,
                   const void *beta, CUdeviceptr c, struct lt_layout *c_layout, CUdeviceptr d,
                   struct lt_layout *d_layout, const uint64_t *algorithm, CUdeviceptr workspace,
                   size_t workspace_size, CUstream stream)
{
    const struct lt_layout *layouts[] = {a_layout, b_layout, c_layout, d_layout};
    int mode = (int)*attribute(matmul, MATMUL_POINTER_MODE);
    size_t size = *attribute(matmul, MATMUL_SCALE_TYPE) == CUDA_R_64F ? 8 : 4;

    (void)handle;
    if (d_layout->values[3] == 0)
        return 0;
    stand_in_read(stream, d, *attribute(matmul, MATMUL_BIAS_POINTER));
    stand_in_read(stream, d, c);
    return stand_in_launch(stream, d, a,
                           SALT(hash_problem(matmul, layouts), stand_in_scalar(mode, alpha, size),
                                stand_in_scalar(mode, beta, size), stand_in_place(b),
                                algorithm ? algorithm[7] : 0, stand_in_place(workspace),
                                workspace_size));
}
