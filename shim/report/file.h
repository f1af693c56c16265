/* File calls that cannot disturb the program. Failure is false or -1, with errno set. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What to tell a user whose file cannot be opened. */
#define FILE_REQUIREMENT "a writable file in a directory that exists"

/* Expands a file pattern for this process, into a path that a later chdir does not affect. */
bool file_resolve(const char *pattern, char path[static PATH_MAX]);

/* Opens or creates `path`. It never waits for a pipe's reader, and never returns a standard
 * descriptor that the program has closed, since the program's output would then land in it. */
int file_open_for_append(const char *path);

/* Whether the descriptor leads where the program's standard output or error does. */
bool file_is_standard_stream(int descriptor);

/* Writes everything, and keeps SIGPIPE and SIGXFSZ from the program. */
bool file_write(int descriptor, const char *bytes, size_t length);

/* Replaces bytes inside a regular file that was opened for appending. */
bool file_overwrite(int descriptor, uint64_t offset, const char *bytes, size_t length);

/* As strerror(errno), but safe among threads and with no allocation. */
const char *file_error(void);
