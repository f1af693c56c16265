#include "shim/hooks/libraries/setters.h"

#include "shim/hooks/libraries/handles.h"
#include "shim/hooks/libraries/support.h"
#include "shim/interpose/role.h"

/* From cudnn_graph.h. The elements of each attribute are eight bytes wide. */
enum {
    VARIANT_PACK_DESCRIPTOR = 16,
    PACK_UNIQUE_IDS = 1000,
    PACK_WORKSPACE = 1003,
};

_Static_assert((int)LIBRARY_ROWS < (int)PACK_UNIQUE_IDS, "a row would share an attribute's tag");

/* Nothing is followed before that, and after a fork the table's lock may be taken for good. */
static bool is_following(void)
{
    return process_current_role == ROLE_ACTIVE;
}

int setters_set(struct library_call *call, const uint64_t *args)
{
    int status = library_call_real(call, args);

    if (is_following() && status == 0)
        handles_note_setting(args[0], (uint32_t)(call - library_table), args + 1,
                             strlen(call->letters) - 1);
    else if (is_following())
        handles_forget(args[0]);
    return status;
}

int setters_forget(struct library_call *call, const uint64_t *args)
{
    /* First, since another thread may be given the address as soon as it is free. */
    if (is_following())
        handles_forget(args[0]);
    return library_call_real(call, args);
}

int on_cudnnBackendCreateDescriptor(struct library_call *call, const uint64_t *args)
{
    int status = library_call_real(call, args);

    if (is_following() && status == 0 && args[0] == VARIANT_PACK_DESCRIPTOR)
        handles_note_new(*(const uint64_t *)args[1]);
    return status;
}

int on_cudnnBackendSetAttribute(struct library_call *call, const uint64_t *args)
{
    int status = library_call_real(call, args);
    uint64_t attribute = args[1];

    if (!is_following())
        return status;
    if (status == 0 && (attribute == PACK_UNIQUE_IDS || attribute == PACK_DATA_POINTERS ||
                        attribute == PACK_WORKSPACE))
        handles_note_setting(args[0], (uint32_t)attribute, (const void *)args[4], args[3]);
    else
        handles_forget(args[0]);
    return status;
}

/* cuBLASLt's descriptors go into keys as bytes, and it leaves some of a new one unwritten. So it is
 * zeroed and filled in again by `init`, which takes it, its size, and the other arguments. */
static int create_zeroed(struct library_call *create, const uint64_t *args,
                         const struct library_call *init, enum lt_descriptor kind)
{
    int status = library_call_real(create, args);

    if (status != 0 || !support_lt_version() || !init->real)
        return status;

    uint32_t size = support_lt_version()->sizes[kind];
    uint64_t init_args[6] = {*(const uint64_t *)args[0], size};

    memcpy(init_args + 2, args + 1, (strlen(create->letters) - 1) * sizeof *args);
    memset((void *)init_args[0], 0, size);
    return library_call_real(init, init_args);
}

int on_cublasLtMatmulDescCreate(struct library_call *call, const uint64_t *args)
{
    return create_zeroed(call, args, LIBRARY_ROW(cublasLtMatmulDescInit_internal), LT_MATMUL);
}

int on_cublasLtMatrixLayoutCreate(struct library_call *call, const uint64_t *args)
{
    return create_zeroed(call, args, LIBRARY_ROW(cublasLtMatrixLayoutInit_internal), LT_LAYOUT);
}

int on_cublasLtMatmulPreferenceCreate(struct library_call *call, const uint64_t *args)
{
    return create_zeroed(call, args, LIBRARY_ROW(cublasLtMatmulPreferenceInit_internal),
                         LT_PREFERENCE);
}
