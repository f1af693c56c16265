/* What trampolines.S defines and calls. It is read as assembly too. */
#pragma once

/* How many functions beyond api.txt can be wrapped, and the size of each one's stub. */
#define API_SPARE 1024
#define STUB_SIZE 16

#ifndef __ASSEMBLER__

extern const char spare_stubs[API_SPARE][STUB_SIZE];

/* Each of these returns the function to jump to, with the caller's arguments and return address
 * as they were. The same functions for dlopen and dlmopen are in shim/interpose/unhooked.h. */
void *route_call(unsigned index, void *first_argument);
void *route_dlsym(void *handle, const char *name, long unused, const void *caller);

#endif
