/* Follows CuPy's memory pool. */
#pragma once

/* Call with each name that dlsym is asked for. That is how Python's imports of CuPy are seen. */
void cupy_note_symbol(const char *name);

/* A capture of the program's is about to begin. */
void cupy_note_capture(void);
