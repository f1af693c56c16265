/* To flush is to give held work to the driver, and to wait until those calls have returned. It
 * never means waiting for the GPU.
 *
 * A call flushes what it depends on: the earlier work of its own thread, of its stream, and of the
 * streams that the legacy stream's rules put before that one. Other threads' batches stay whole,
 * and a stream on which the driver blocks holds up nobody else. */
#pragma once

#include "shim/submit/queue.h"

/* In place of a stream: the call depends on none of them, or on all. */
#define NO_STREAM ((CUstream)0xf)
#define ALL_STREAMS ((CUstream)NULL)

void flush(struct flush_cause *cause, CUstream stream);

/* Before a call that waits for the GPU. */
void flush_for_wait(struct flush_cause *cause, CUstream stream);

/* Before a query, which is such a wait only if the answer is that all is done. */
void flush_for_query(struct flush_cause *cause, CUstream stream);
void flush_note_query_done(struct flush_cause *cause, CUstream stream);

/* Before a call that can tell whether the stream's frees have been made, or that ends it. A wait or
 * a query releases only those whose pools would give the memory back. */
void flush_with_frees(struct flush_cause *cause, CUstream stream);

/* The same for every queue, by their workers as below. Returns whether any free was held. */
bool flush_release_frees(struct flush_cause *cause);

/* Before the record of an event that measures time. */
void flush_for_timer(struct flush_cause *cause, CUstream stream);

/* Before a launch that is forwarded. It is no cut of its own in the dump. */
void flush_for_launch(struct flush_cause *cause, CUstream stream);

/* Before the thread launches on a stream that its queue does not serve. */
void flush_to_change_stream(void);

void flush_queue(struct flush_cause *cause, struct queue *queue);

/* Flushes each queue that holds a launch which `matches`. */
void flush_launches(struct flush_cause *cause, launch_filter *matches, const void *subject);

/* The fence may have no queue. The second leaves another thread's queue to its worker, and returns
 * false if the driver blocks on that. */
void flush_fence(struct flush_cause *cause, struct fence fence);
bool flush_fence_unless_blocked(struct flush_cause *cause, struct fence fence);

/* Before a call that depends on no other thread's work, but may lock it out of the driver, as
 * loading code can. The workers send that work first, except where the driver blocks on it. */
void flush_by_workers(void);

/* Leaves the sending to the queue's worker, and returns the fence that it will reach. */
struct fence flush_in_background(struct queue *queue, struct flush_cause *cause);

/* Begins a bypass, and waits until no thread is still adding work or building a graph. */
void flush_begin_bypass(enum reason reason);

/* Between these, no launch is held which `matches`, and no graph is built. If that is NULL, nothing
 * is held at all. The thread's context is borrowed. */
void flush_and_pause(struct flush_cause *cause, launch_filter *matches, const void *subject);
void flush_resume(void);

/* A pause for which nothing needs to be sent. */
void flush_pause_only(void);

/* The first half of flush_resume(), before a driver call that may wait for the GPU. The caller ends
 * the bypass for REASON_THREADS. */
void flush_resume_but_bypass(void);
