#include "shim/interpose/role.h"

#include "util/inlining.h"

READ_MOSTLY _Atomic enum role process_current_role = ROLE_WAITING;
READ_MOSTLY atomic_bool process_needs_rescan;
