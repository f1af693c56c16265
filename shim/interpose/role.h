/* What cgshim does with the calls that reach it. shim/hooks/process.c decides. */
#pragma once

#include <stdatomic.h>

enum role {
    ROLE_WAITING,  /* CUDA is not initialised yet */
    ROLE_ASIDE,    /* every call goes straight to the driver */
    ROLE_COUNTING, /* the same, but launches are counted */
    ROLE_ACTIVE,
};

extern _Atomic enum role process_current_role;

/* Set while a library may have been loaded that unhooked_check() has not examined. */
extern atomic_bool process_needs_rescan;
