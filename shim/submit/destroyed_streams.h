/* Work that is still running on streams which the program has destroyed. The builder must wait for
 * it like any other, so an event of ours marks its end. The caller has borrowed the context. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

/* Just before `stream` is destroyed, or may come into a capture, where it can be destroyed too.
 * Returns false if its work cannot be followed. */
bool destroyed_streams_note(CUstream stream);

bool destroyed_streams_are_done(void);

/* A new event that follows the stream's work so far, or NULL. `context` receives the stream's. */
CUevent destroyed_streams_mark_end(CUstream stream, CUcontext *context);

/* A context's events end with it. */
void destroyed_streams_forget(CUcontext context);
