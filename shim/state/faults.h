/* Errors that arrive after the call that caused them has returned. */
#pragma once

#include <cuda.h>

/* Remembers a kernel that is on its way to the device, in case it faults. */
void faults_note_launch(CUfunction handle);

/* The handles noted so far may no longer be valid. */
void faults_forget_launches(void);

/* The driver refused held work. `what` names it. */
void faults_note_refusal(CUresult error, const char *what);

/* Looks at the result of any forwarded call for a device fault, and returns it. */
CUresult faults_check(CUresult result);

/* The same for a call that waited for the GPU; it also reports a refusal that is still untold. */
CUresult faults_check_wait(CUresult result);
