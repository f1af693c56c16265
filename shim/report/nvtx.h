/* Ranges in a "cgshim" NVTX domain. They do nothing unless CGSHIM_NVTX is on. */
#pragma once

void nvtx_push(const char *name);
void nvtx_pop(void);
