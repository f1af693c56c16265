/* CGSHIM_AUDIT: finds pointers into freed memory in the program's own graphs. Any thread may call
 * these, with no lock held: some ask the driver about the graph. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "tracker/kernel.h"

/* Call before a capture begins, and before each launch or transfer that it may record: by its end,
 * a pool may have handed the same address to another tensor. `from` is 0 for a memset. */
void audit_note_capture(void);
void audit_note_launch(CUstream stream, const struct kernel *kernel, const void *args,
                       uint32_t size);
void audit_note_transfer(CUstream stream, uint64_t to, uint64_t from, uint64_t bytes);

/* Whether audit_note_launch() has any use just now. It is cheap enough to ask at every launch. */
bool audit_wants_launches(void);

/* The other addresses in a graph whose capture has just ended, or in a node that has just been
 * added or changed, mean whatever is allocated there now. */
void audit_note_graph(CUgraph graph);
void audit_note_node(CUgraphNode node);

/* Call each of these when the driver has done as much, but audit_forget() before it does. */
void audit_instantiate(CUgraphExec handle, CUgraph graph);
void audit_update(CUgraphExec handle, CUgraph graph);
void audit_update_node(CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *params);
void audit_enable_node(CUgraphExec handle, CUgraphNode node_handle, bool enabled);
void audit_forget(CUgraphExec handle);

/* Anything but success is to be returned to the program in place of the launch. */
CUresult audit_check_launch(CUgraphExec handle);

void audit_finish(void);
