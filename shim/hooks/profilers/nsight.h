/* Nsight Systems and Nsight Compute, which start the program themselves. */
#pragma once

/* Stands aside for good if one of them has started this process. Call it before anything is held.
 */
void nsight_check(void);
