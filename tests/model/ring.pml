/* The ring of shim/queue/ring.c, as shim/submit uses it. Two holders append under the queue's lock,
 * and either may flush at any time. They and the worker compete for the submit lock.
 *
 *   - Every operation is sent exactly once, and in order.
 *   - No slot is overwritten before it is released.
 *   - A flush returns only once its fence is reached.
 *   - There is no deadlock.
 *
 * FAULT_NO_WRAP_ROOM leaves no room for what is lost at the end of the ring.
 * FAULT_POST_HEAD posts a batch that is still open. */

/* In slots. These keep the real proportions: an open batch stays within a quarter of the ring. */
#define SIZE 8
#define LARGEST_OP 2
#define BATCH_MAX 2

#define OPS 5
#define WRAP 0

#ifdef FAULT_NO_WRAP_ROOM
#define ROOM LARGEST_OP
#else
#define ROOM (2 * LARGEST_OP)
#endif

typedef op {
    byte size;
    byte number; /* from 1, in the order of the commits; or WRAP */
    bool ends_batch
}

op ring[SIZE];
byte head, ready, posted, tail;
byte open; /* where the last operation starts, while head != ready */
bool lock, submit_lock;

/* Only the checks use these. */
byte held, sent;

#define AT(position) ring[(position) % SIZE]

inline close_batch() {
    if
    :: head != ready -> AT(open).ends_batch = true; ready = head; open = 0
    :: else
    fi
}

inline write(position, slots, content) {
    assert(position + slots <= tail + SIZE);
    AT(position).size = slots;
    AT(position).number = content;
    AT(position).ends_batch = false
}

inline send_next() {
    assert(at < ready && AT(at).size > 0);
    if
    :: AT(at).number != WRAP -> sent++; assert(AT(at).number == sent)
    :: else
    fi;
    is_last = AT(at).ends_batch;
    at = at + AT(at).size
}

/* Wiping the slots shows up any later read, and makes for fewer states. */
inline release() {
    do
    :: tail < at -> AT(tail).size = 0; AT(tail).number = 0; AT(tail).ends_batch = false; tail++
    :: else -> break
    od;
    is_last = false
}

/* `due` is how many operations had been held when a flush began. */
inline finish() {
    assert(sent >= due);
    due = 0;
    fence = 0
}

inline execute_until() {
    if
    :: d_step { tail >= fence -> finish() }
    :: d_step { tail < fence && !submit_lock -> submit_lock = true; at = tail }
        do
        :: d_step { tail < fence && !is_last -> send_next() }
        :: d_step { is_last -> release() }
        :: d_step { tail >= fence -> submit_lock = false; at = 0; finish() }
            break
        od
    fi
}

inline append() {
    if
    :: slots = 1
    :: slots = LARGEST_OP
    fi;
    if
    :: slots > SIZE - head % SIZE ->
        write(head, SIZE - head % SIZE, WRAP);
        open = head + AT(head).size
    :: else -> open = head
    fi;
    held++;
    write(open, slots, held);
    head = open + slots;
    slots = 0
}

inline leave_batch_open() {
#ifdef FAULT_POST_HEAD
    posted = head
#else
    skip
#endif
}

active [2] proctype holder() {
    byte fence, at, slots, due;
    bool has_room, is_last;

end:
    do
    :: d_step { held < OPS && !lock -> lock = true; has_room = head + ROOM - tail <= SIZE }
        /* A reader learns of these writes only from the last of them, so they can be one step. */
        atomic {
            if
            :: has_room ->
                append();
                if
                :: head - ready <= BATCH_MAX -> leave_batch_open()
                :: true -> close_batch(); posted = ready
                :: true -> close_batch(); fence = ready /* the caller sends */
                fi
            :: else -> fence = head - SIZE / 2
            fi;
            has_room = false;
            lock = false
        }
        execute_until()
    /* An empty ring restarts. */
    :: d_step { tail == head && head % SIZE != 0 && !lock ->
                head = head + SIZE - head % SIZE; ready = head; tail = head }
    /* A flush. */
    :: d_step { tail < head && !lock -> close_batch(); fence = ready; due = held }
        execute_until()
    od
}

active proctype worker() {
    byte fence, at, due;
    bool is_last;

end:
    do
    ::  if
        :: atomic { tail < posted -> fence = posted }
        /* The deadline. */
        :: atomic { head != ready && !lock -> close_batch(); fence = ready }
        fi;
        execute_until()
    od
}

/* `timeout` holds once no other process can move. */
active proctype check() {
    timeout;
    assert(sent == OPS && tail == head)
}
