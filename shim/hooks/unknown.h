/* Driver functions that api.txt lacks. Only the name tells what one may do. */
#pragma once

#include "shim/hooks/api.h"

/* `name` is an export, or a name as cuGetProcAddress takes it. */
enum api_class unknown_class(const char *name);
