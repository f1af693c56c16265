/* The calls that make, change and destroy the libraries' objects. All are made for real. */
#pragma once

#include "shim/hooks/libraries/rows.h"

/* The tag under which a variant pack's data pointers are kept:
 * CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS. Other tags are rows of the table, and so are lower. */
enum {
    PACK_DATA_POINTERS = 1001
};

typedef int library_handler(struct library_call *call, const uint64_t *args);

library_handler setters_set, setters_forget;
library_handler on_cudnnBackendCreateDescriptor, on_cudnnBackendSetAttribute;
library_handler on_cublasLtMatmulDescCreate, on_cublasLtMatrixLayoutCreate;
library_handler on_cublasLtMatmulPreferenceCreate;
