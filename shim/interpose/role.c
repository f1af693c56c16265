#include "shim/interpose/role.h"

_Atomic enum role process_current_role = ROLE_WAITING;
atomic_bool process_needs_rescan;
