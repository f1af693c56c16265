/* How much processor the process may use. */
#pragma once

#include <stdbool.h>

/* Whether the affinity mask and the CPU quota leave a core beside the program's own, for each of
 * the ranks that share them. */
bool cpus_have_one_to_spare(void);
