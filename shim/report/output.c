/* A file that this process has to itself, and that only ever holds whole lines. */
#include "shim/report/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/report/file.h"
#include "shim/report/log.h"
#include "shim/report/process.h"

enum {
    HEAD_SIZE = 2048, /* enough to say who wrote a file */
    BLANKS_SIZE = 512,
};

static bool is_our_file(const struct output *output, int descriptor)
{
    struct stat status;

    return fstat(descriptor, &status) == 0 && status.st_dev == output->device &&
           status.st_ino == output->inode;
}

/* Fails with EWOULDBLOCK if another process has the file. With no locks to be had, it is ours. */
static bool open_and_lock(struct output *output)
{
    int descriptor = file_open_for_append(output->path);
    struct stat status = {0};

    if (descriptor < 0)
        return false;
    fstat(descriptor, &status);
    output->is_private = S_ISREG(status.st_mode) && !file_is_standard_stream(descriptor);
    if (output->is_private && flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(descriptor);
        return false;
    }
    output->descriptor = descriptor;
    output->device = status.st_dev;
    output->inode = status.st_ino;
    return true;
}

static bool is_from_sibling(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char head[HEAD_SIZE] = "";

    if (descriptor < 0)
        return false;

    bool is_read = read(descriptor, head, sizeof head - 1) > 0;

    close(descriptor);
    return is_read && process_is_sibling_named_in(head);
}

/* What an earlier run has left may go, as may our own from before an exec, but not a sibling's. */
static bool open_unless_taken(struct output *output)
{
    if (!open_and_lock(output))
        return false;
    if (!output->is_private || !is_from_sibling(output->path))
        return true;
    close(output->descriptor);
    errno = EWOULDBLOCK;
    return false;
}

static bool add_pid_to_name(char path[static PATH_MAX])
{
    char *name = strrchr(path, '/') + 1;
    char *extension = strchrnul(name + (*name == '.'), '.');
    char infix[sizeof ".-2147483648"];
    size_t added = (size_t)snprintf(infix, sizeof infix, ".%d", getpid());

    if (strlen(path) + added >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memmove(extension + added, extension, strlen(extension) + 1);
    memcpy(extension, infix, added);
    return true;
}

static bool claim(struct output *output)
{
    if (open_unless_taken(output))
        return true;
    if (errno != EWOULDBLOCK || !add_pid_to_name(output->path) || !open_and_lock(output))
        return false;
    log_warn("the file named by %s is another process's, so this one writes %s: put %%p or "
             "%%r in the name to give each process its own",
             output->knob, output->path);
    return true;
}

bool output_open(struct output *output, const char *knob, const char *pattern)
{
    output->knob = knob;
    output->is_open = file_resolve(pattern, output->path) && claim(output);
    if (!output->is_open) {
        log_warn("ignoring %s=%s: %s; it takes " FILE_REQUIREMENT, knob, pattern, file_error());
        return false;
    }
    output_rewind(output, 0);
    return true;
}

/* The program may have closed our descriptor, and the number may now be one of its own. */
static bool keep_descriptor(struct output *output)
{
    if (is_our_file(output, output->descriptor))
        return true;

    int descriptor = file_open_for_append(output->path);
    struct stat status;

    if (descriptor < 0)
        return false;
    if (!is_our_file(output, descriptor) || fstat(descriptor, &status) != 0 ||
        (output->is_private && (uint64_t)status.st_size != output->size)) {
        close(descriptor);
        errno = ESTALE;
        return false;
    }
    if (output->is_private)
        flock(descriptor, LOCK_EX | LOCK_NB);
    output->descriptor = descriptor;
    return true;
}

static void give_up(struct output *output)
{
    log_warn("giving up on %s: cannot write to %s: %s", output->knob, output->path, file_error());
    output_rewind(output, output->size);
    output_close(output);
}

bool output_write(struct output *output, const struct json *line)
{
    if (!output->is_open)
        return false;
    if (keep_descriptor(output) && file_write(output->descriptor, line->text, line->length)) {
        output->size += line->length;
        return true;
    }
    give_up(output);
    return false;
}

static bool extend(struct output *output, uint64_t size)
{
    char spaces[BLANKS_SIZE];
    struct json blanks = {.text = spaces, .capacity = sizeof spaces};

    while (output->is_open && output->size < size) {
        blanks.length = 0;
        json_pad(&blanks, MIN(size - output->size, sizeof spaces));
        output_write(output, &blanks);
    }
    return output->is_open;
}

/* In place, since a new file would lose the lock, links and mounts of the old. Between any two
 * system calls the file holds one whole line and perhaps spaces, even if the disk is full. */
void output_replace(struct output *output, struct json *line)
{
    size_t length = line->length;

    if (!output->is_private || output->size == 0) {
        output_write(output, line);
        return;
    }
    if (!extend(output, length))
        return;
    json_pad(line, output->size);
    if (!keep_descriptor(output) ||
        !file_overwrite(output->descriptor, 0, line->text, line->length))
        give_up(output);
    else if (length < output->size)
        output_rewind(output, length);
}

void output_overwrite(struct output *output, uint64_t offset, const struct json *text)
{
    if (output->is_open && output->is_private && offset + text->length <= output->size &&
        keep_descriptor(output))
        file_overwrite(output->descriptor, offset, text->text, text->length);
}

void output_rewind(struct output *output, uint64_t size)
{
    if (output->is_open && output->is_private && is_our_file(output, output->descriptor) &&
        ftruncate(output->descriptor, (off_t)size) == 0)
        output->size = size;
}

void output_close(struct output *output)
{
    if (output->is_open && is_our_file(output, output->descriptor))
        close(output->descriptor);
    output->is_open = false;
}
