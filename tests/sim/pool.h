/* Memory pools. */
#pragma once

#include "tests/sim/sim.h"

CUmemoryPool pool_of(CUdevice device);
void pool_note_allocation(CUmemoryPool pool);
void pool_note_sync(CUmemoryPool pool);
