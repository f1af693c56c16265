/* Where the edge between two nodes of a graph is weaker than a stream's boundary between kernels.
 * A GPU shows some of these once in a thousand times; the simulator shows them always. */
#pragma once

#include <stdbool.h>

/* On a stream's thread, round each submission: one operation, or all those of a graph. */
void edges_begin(bool is_graph);
void edges_end(void);
