/* The worker of shim/submit/worker.c, which sleeps through util/wakeup.h. No sleep ever times out
 * here, so a lost wake-up shows as work that is never sent. Where the worker decides by the clock,
 * the model may decide either way.
 *
 *   - Whatever is posted with a wake-up gets sent.
 *   - A hold never leaves the worker asleep with no time limit.
 *
 * FAULT_WAIT_ON_STATE makes the state the futex word. Waking a dozing worker then changes nothing,
 * and is lost if it comes between the look at `posted` and the wait.
 * FAULT_NO_SECOND_LOOK lets the worker change its state although the head has moved. */

#define CALLS 3

mtype = { ASLEEP, DOZING, POLLING };

byte head, ready, posted, tail; /* in operations */
bool lock;
mtype state = ASLEEP;
bool wants_polling;

/* Only whether the count of wake-ups has moved matters, and that takes far fewer states. */
bool ticket_is_stale;
mtype waiting_as; /* 0 unless the worker is in the futex wait */

/* Only the model has these. */
byte calls;
byte promised; /* how far the work has been posted with a wake-up */

inline take_lock() {
    atomic { !lock -> lock = true }
}

/* ring.pml has the submit lock. */
inline reach(position) {
    atomic { tail = (position > tail -> position : tail); position = 0 }
}

inline promise(position) {
    promised = (position > promised -> position : promised)
}

/* The first half of a signal. The futex call, which ends the wait, is the second. */
inline advance_count() {
#ifdef FAULT_WAIT_ON_STATE
    skip
#else
    ticket_is_stale = true
#endif
}

inline post() {
    posted = (fence > 0 -> ready : posted)
}

inline note_hold(polls) {
    wants_polling = polls;
    if
    :: state == POLLING || (state == DOZING && !polls)
    :: else -> state = (polls -> POLLING : DOZING); must_wake = true
    fi
}

inline hold() {
    atomic {
        head++;
        if
        :: ready = head; fence = ready
        :: skip /* the batch goes on */
        fi
    }
    if
    :: note_hold(true);
        atomic { post(); lock = false }
    :: note_hold(false);
        atomic {
            if
            :: post() /* for the worker to find after its nap */
            :: post(); must_wake = must_wake || fence > 0
            :: own_fence = fence; fence = 0 /* the caller sends */
            fi;
            lock = false
        }
    fi
}

active [2] proctype holder() {
    bool must_wake;
    byte fence, own_fence;

end:
    do
    :: atomic { calls < CALLS && !lock -> lock = true; calls++ }
        if
        :: hold()
        /* As flush_in_background does. */
        :: atomic { ready = head; fence = ready; posted = ready; must_wake = true; lock = false }
        fi;
        if
        :: atomic { must_wake -> promise(fence); must_wake = false; fence = 0; advance_count() }
            waiting_as = 0
        :: atomic { !must_wake -> fence = 0 }
        fi;
        reach(own_fence)
    od
}

inline sleep_as(wanted) {
    if
    :: state != wanted ->
        take_lock();
        atomic {
            if
#ifdef FAULT_NO_SECOND_LOOK
            :: true -> state = wanted
#else
            :: head == seen_head && tail >= posted -> state = wanted
#endif
            :: else
            fi;
            lock = false
        }
    :: else
    fi;
    if
    :: state == wanted ->
        atomic {
#ifdef FAULT_WAIT_ON_STATE
            waiting_as = (state == wanted -> wanted : 0)
#else
            waiting_as = (ticket_is_stale -> 0 : wanted)
#endif
        }
    :: else
    fi
}

inline doze() {
    fence = posted;
    if
    :: tail < fence -> reach(fence)
    :: else -> fence = 0; sleep_as(DOZING)
    fi
}

inline expire() {
    atomic {
        !lock;
        if
        :: head == seen_head -> ready = head
        :: skip /* the time stamp has moved */
        fi;
        fence = ready
    }
    reach(fence)
}

active proctype worker() {
    byte seen_head, fence;
    bool is_holding;

end:
    do
    :: atomic { waiting_as == 0 -> ticket_is_stale = false }
        seen_head = head;
        is_holding = tail < seen_head;
        if
        :: is_holding -> expire()
        :: state == POLLING && wants_polling -> fence = posted; reach(fence)
        :: doze()
        :: !is_holding -> sleep_as(ASLEEP)
        fi;
        atomic { seen_head = 0; is_holding = false }
    od
}

/* `timeout` holds once no other process can move. */
active proctype check() {
    timeout;
    assert(tail >= promised);
    assert(waiting_as != ASLEEP || tail == head)
}
