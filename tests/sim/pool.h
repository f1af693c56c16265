/* Memory pools. */
#pragma once

#include "tests/sim/sim.h"

CUmemoryPool pool_of(CUdevice device);
