/* Lets a test program reach pause_begin() and pause_end(). */
#include "shim/submit/pause.h"

__attribute__((visibility("default"))) void (*const pause_functions[])(void) = {pause_begin,
                                                                                pause_end};
