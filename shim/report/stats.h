/* CGSHIM_STATS: writes the counters out. */
#pragma once

/* Opens the file, if one was asked for. */
void stats_start(void);

/* Writes the file, if one was asked for, and a summary to the log and the dump. */
void stats_finish(void);
