/* How many processes of the job run on this machine, as its launcher tells. */
#pragma once

#include <stdint.h>

/* At least 1. */
uint64_t ranks_on_this_node(void);
