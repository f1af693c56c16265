#include "shim/state/observer.h"

const struct observer *observer;
