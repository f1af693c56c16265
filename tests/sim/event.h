/* Events. */
#pragma once

#include "tests/sim/sim.h"

/* The device has reached this record of the event. */
void event_stamp(CUevent event, uint64_t record);

/* An event node of a graph that is being launched. It takes effect now, as a call would. */
void event_record_in_graph(CUevent event, CUstream branch);
void event_wait_in_graph(CUevent event, CUstream branch);
