/* The program's own stream captures. While any is under way, the gate is closed. */
#pragma once

#include <cuda.h>

/* The stream is no longer capturing, if it was. */
void captures_note_end(CUstream stream);
