/* Events. */
#pragma once

#include "tests/sim/sim.h"

/* The device has reached this record of the event. */
void event_stamp(CUevent event, uint64_t record);
