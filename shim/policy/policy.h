/* Decides for each operation whether it is held, and where its batch ends. With the queue lock. */
#pragma once

#include "shim/policy/intervals.h"
#include "shim/queue/op.h"

enum sender {
    SENDER_CALLER,
    SENDER_NAPPING_THREAD, /* free for the caller, but up to a nap late */
    SENDER_WOKEN_THREAD,   /* a system call for the caller */
    SENDER_POLLING_THREAD, /* at once, but it takes a core */
};

void policy_start(bool has_thread);

/* The way to send the program's next operation. `reason` tells why, if it is not in a graph. */
enum submit_mode policy_next(uint64_t identity, enum reason *reason);

/* Adds that operation, now in the ring, to its batch. That may close the batch. */
void policy_add(uint32_t identity);

/* Who is to send that operation, and any batch that it has closed. */
enum sender policy_sender(enum submit_mode way);

/* Ends the open batch, if there is one. */
void policy_cut(void);

/* So does a flush. */
void policy_note_flush(void);

/* Whether any operation has come since the last flush. It needs no lock. */
bool policy_has_news(void);

/* The next operation comes from another thread than the last, so it also ends the batch. */
void policy_note_other_thread(void);

/* The deadline has passed: the open batch goes one by one, as will the rest of it. */
void policy_expire(void);

void policy_end_stretch(void);

/* Forwards the next few operations, as far as the mode lets us choose. */
void policy_note_timer(void);
void policy_note_collision(void);
