#include "util/thread.h"

#include <pthread.h>
#include <signal.h>

bool thread_start(void *(*run)(void *), void *argument, const char *name)
{
    pthread_t thread;
    sigset_t all;
    sigset_t previous;

    /* The thread inherits this mask. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);

    bool has_started = pthread_create(&thread, NULL, run, argument) == 0;

    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (has_started) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return has_started;
}
