/* The log: one write per line, never to stdout, with no allocation and errno kept. */
#pragma once

#include "shim/report/knobs.h"

#define log_error(...) log_at(LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) log_at(LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_at(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LEVEL_DEBUG, __VA_ARGS__)

/* Arguments are evaluated only if the line will be written. */
#define log_at(level, ...) ((int)knobs.log >= (level) ? log_line(level, __VA_ARGS__) : (void)0)

/* Finds CGSHIM_LOG_FILE. Called by knobs_load(). */
void log_start(void);

/* One format gives only so many lines, except at the debug level. */
__attribute__((format(printf, 2, 3))) void log_line(int level, const char *format, ...);
