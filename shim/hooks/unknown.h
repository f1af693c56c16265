/* Driver functions that api.txt lacks. Only the name tells what one may do. */
#pragma once

/* Returns a stub that flushes and then jumps to `real`, or `real` itself if no stub is left. `name`
 * is an export, or a name as cuGetProcAddress takes it. */
void *unknown_wrap(const char *name, void *real);
