/* File calls that cannot disturb the program. */
#include "shim/report/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/report/file_pattern.h"
#include "shim/report/process.h"

bool file_resolve(const char *pattern, char path[static PATH_MAX])
{
    struct pattern_values values = {getpid(), process.host, getenv};
    char name[PATH_MAX];
    size_t start = 0;

    if (!file_pattern_expand(pattern, &values, name, sizeof name)) {
        errno = ENAMETOOLONG;
        return false;
    }
    if (name[0] != '/') {
        if (!getcwd(path, PATH_MAX))
            return false;
        start = strlen(path);
        path[start++] = '/';
    }
    if (start + strlen(name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(path + start, name, strlen(name) + 1);
    return true;
}

/* Which of the program's output streams leads to the same file as `descriptor`, or -1. */
static int standard_stream_behind(int descriptor)
{
    struct stat ours;
    struct stat theirs;

    if (fstat(descriptor, &ours) != 0)
        return -1;
    for (int stream = STDERR_FILENO; stream >= STDOUT_FILENO; stream--) {
        if (stream != descriptor && fstat(stream, &theirs) == 0 && theirs.st_dev == ours.st_dev &&
            theirs.st_ino == ours.st_ino)
            return stream;
    }
    return -1;
}

int file_open_for_append(const char *path)
{
    int opened =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);

    if (opened < 0)
        return -1;
    fcntl(opened, F_SETFL, O_APPEND);

    /* For a name such as /dev/stderr, share the program's offset, or we would overwrite its text.
     */
    int stream = standard_stream_behind(opened);
    int descriptor = fcntl(stream >= 0 ? stream : opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    close(opened);
    return descriptor;
}

bool file_is_standard_stream(int descriptor)
{
    return standard_stream_behind(descriptor) >= 0;
}

/* Returns 0, or the error. */
static int write_all(int descriptor, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t written = write(descriptor, bytes, length);

        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (written == 0 || errno != EINTR) {
            return written == 0 ? EIO : errno;
        }
    }
    return 0;
}

/* Takes back the signal that our write raised, unless it has merged with one of the program's. */
static void discard_signal(int number, const sigset_t *pending_before)
{
    sigset_t only;

    if (sigismember(pending_before, number))
        return;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigtimedwait(&only, NULL, &(struct timespec){0});
}

bool file_write(int descriptor, const char *bytes, size_t length)
{
    sigset_t raised_by_write;
    sigset_t mask;
    sigset_t pending;

    sigemptyset(&raised_by_write);
    sigaddset(&raised_by_write, SIGPIPE);
    sigaddset(&raised_by_write, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised_by_write, &mask);
    sigpending(&pending);

    int error = write_all(descriptor, bytes, length);

    if (error == EPIPE || error == EFBIG)
        discard_signal(error == EPIPE ? SIGPIPE : SIGXFSZ, &pending);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = error;
    return error == 0;
}

bool file_overwrite(int descriptor, uint64_t offset, const char *bytes, size_t length)
{
    if (fcntl(descriptor, F_SETFL, 0) != 0)
        return false;
    bool is_written =
        lseek(descriptor, (off_t)offset, SEEK_SET) >= 0 && file_write(descriptor, bytes, length);

    fcntl(descriptor, F_SETFL, O_APPEND);
    return is_written;
}

const char *file_error(void)
{
    const char *description = strerrordesc_np(errno);

    return description ? description : "unknown error";
}
