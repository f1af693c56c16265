/* A thread's default stream has no handle that another thread could use, so no worker could send
 * its work. During a run of launches a blocking stream of ours stands in for it. An event puts the
 * stand-in after the real stream when the run begins, and the real stream after the stand-in when a
 * call that is not held needs it. */
#pragma once

#include <cuda.h>

CUstream per_thread_open_stand_in(void);

/* The stream that a call on `stream` is held on. */
static inline CUstream per_thread_stand_in(CUstream stream)
{
    return stream == CU_STREAM_PER_THREAD ? per_thread_open_stand_in() : stream;
}

/* For a launch on the per-thread stream. Returns the stand-in if a run is worth its events, and
 * CU_STREAM_PER_THREAD if not. */
CUstream per_thread_begin_launch(CUcontext context);

/* After a flush of the thread's work, before a call that may use its default stream. */
void per_thread_end_run(void);

/* The program has changed an attribute of such a stream, which a stand-in would lack. */
void per_thread_disable(void);

/* A context's streams end with it. */
void per_thread_forget(CUcontext context);
