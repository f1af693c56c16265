/* The end of holding, when the process exits. */
#pragma once

#include <stdbool.h>

/* Begins a bypass for good and sends what is held. Returns false if the driver blocks on that: the
 * rest is then dropped, and no call may enter the engine again. */
bool shutdown_engine(void);
