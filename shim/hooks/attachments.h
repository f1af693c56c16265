/* The uses of a context that cuCtxAttach has added to its creator's. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

void attachments_add(CUcontext context);

/* Returns false if there was none. */
bool attachments_remove(CUcontext context);
void attachments_forget(CUcontext context);
