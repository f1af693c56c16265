/* CGSHIM_STATS: writes the counters out. */
#pragma once

/* Opens the file, if one was asked for, and writes the stats so far. */
void stats_start(void);

/* Starts the thread that rewrites the file as the counters change. */
void stats_keep_current(void);

/* Writes the file, if one was asked for, and a summary to the log and the dump. */
void stats_finish(void);
