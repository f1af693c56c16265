/* Decides whether a bound pointer still leads to the memory that it was meant for. It never calls
 * the driver, so a lock may be held. */
#pragma once

#include "shim/diagnose/audit_work.h"

enum soundness {
    POINTER_SOUND,     /* until something that is watched is freed */
    POINTER_UNSETTLED, /* sound now, but it must be judged at every launch */
    POINTER_STALE,
};

/* The least sure comes first. */
enum certainty {
    STALE_POSSIBLY, /* a correct program may do the same */
    STALE_LIKELY,   /* unless the word is a struct's padding */
    STALE_CERTAINLY,
};

struct judgement {
    enum certainty certainty;
    bool is_pageable;
    struct allocation then; /* for pageable memory, only its base and size */
    struct allocation now;  /* what has taken its place; generation 0 if nothing has */
};

/* Fills `judgement` if the pointer is stale. If its memory has been mapped, registered or opened
 * again, the pointer is bound to the new allocation. */
enum soundness audit_judge(struct audit_pointer *pointer, struct judgement *judgement);
