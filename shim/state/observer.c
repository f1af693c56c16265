#include "shim/state/observer.h"

#include "util/inlining.h"

READ_MOSTLY const struct observer *observer;
