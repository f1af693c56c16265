/* The program's events. A record flushes its stream, so no event ever waits for held work. Any
 * thread may call these. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

/* One that there is no memory for counts as measuring nothing, which only moves a graph's build. */
void event_table_add(CUevent event, unsigned flags);
void event_table_remove(CUevent event);

bool event_table_measures_time(CUevent event);
