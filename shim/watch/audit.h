/* CGSHIM_AUDIT: finds pointers into freed memory in the program's own graphs. Any thread may call
 * these, with no lock held: some ask the driver about the graph. */
#pragma once

#include <cuda.h>

/* Takes the addresses in a graph whose capture has just ended to mean what is there now. */
void audit_note_graph(CUgraph graph);

/* Anything but success is to be returned to the program in place of the launch. */
CUresult audit_check_launch(CUgraphExec exec);

void audit_finish(void);
