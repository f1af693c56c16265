/* The log. It keeps no descriptor and takes no lock, so no fork or close can upset it. */
#include "shim/report/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "shim/report/file.h"
#include "shim/report/process.h"

enum {
    LINE_SIZE = 2048, /* under PIPE_BUF, so that the lines of several processes never mix */
    FORMAT_SLOTS = 256,
};

static const struct {
    const char *name;
    uint64_t most_lines; /* from one format */
} levels[] = {
    [LEVEL_ERROR] = {"error", 25},
    [LEVEL_WARN] = {"warning", 25},
    [LEVEL_INFO] = {"info", 1000},
    [LEVEL_DEBUG] = {"debug", UINT64_MAX},
};

static struct {
    _Atomic(const char *) format;
    _Atomic uint64_t uses;
} formats[FORMAT_SLOTS];

static char log_path[PATH_MAX]; /* empty for standard error */

struct line {
    char text[LINE_SIZE];
    size_t length;
};

/* How often `format` has been used, this time included. */
static uint64_t count_use(const char *format)
{
    size_t slot = 0;

    for (size_t probe = 0; probe < FORMAT_SLOTS; probe++) {
        const char *owner = NULL;

        slot = ((uintptr_t)format + probe) % FORMAT_SLOTS;
        if (atomic_compare_exchange_strong(&formats[slot].format, &owner, format) ||
            owner == format)
            break;
    }
    return atomic_fetch_add(&formats[slot].uses, 1) + 1;
}

/* Always leaves room for the newline. */
__attribute__((format(printf, 2, 0))) static void append_list(struct line *line, const char *format,
                                                              va_list arguments)
{
    size_t room = LINE_SIZE - line->length;
    int wanted = vsnprintf(line->text + line->length, room, format, arguments);

    if (wanted >= (int)room) {
        line->length = LINE_SIZE - 1;
        memset(line->text + line->length - 3, '.', 3);
    } else if (wanted > 0) {
        line->length += (size_t)wanted;
    }
}

__attribute__((format(printf, 2, 3))) static void append(struct line *line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    append_list(line, format, arguments);
    va_end(arguments);
}

/* Names come from the program: they must not start a new line or steer the terminal. */
static void end_line(struct line *line)
{
    for (size_t i = 0; i < line->length; i++) {
        if ((unsigned char)line->text[i] < ' ' || line->text[i] == '\x7f')
            line->text[i] = '?';
    }
    line->text[line->length++] = '\n';
}

static bool write_to_file(const char *text, size_t length)
{
    int descriptor = file_open_for_append(log_path);

    if (descriptor < 0)
        return false;

    bool written = file_write(descriptor, text, length);

    close(descriptor);
    return written;
}

/* Standard error is made to be inherited. If descriptor 2 is not, the program has closed it and
 * one of its data files has taken the number. */
static bool has_standard_error(void)
{
    return fcntl(STDERR_FILENO, F_GETFD) == 0;
}

static void emit(const struct line *line)
{
    if (log_path[0] && write_to_file(line->text, line->length))
        return;
    if (has_standard_error())
        file_write(STDERR_FILENO, line->text, line->length);
}

void log_start(void)
{
    if (knobs.log_file && file_resolve(knobs.log_file, log_path) && write_to_file("", 0))
        return;
    log_path[0] = '\0';
    if (knobs.log_file)
        log_warn("ignoring CGSHIM_LOG_FILE=%s: %s; it takes " FILE_REQUIREMENT, knobs.log_file,
                 file_error());
}

void log_line(int level, const char *format, ...)
{
    uint64_t uses = count_use(format);

    if (uses > levels[level].most_lines)
        return;

    int saved_errno = errno;
    struct line line = {.length = 0};
    va_list arguments;

    append(&line, "cgshim[%s:%d%s%s] %s: ", process.host, getpid(), process.rank[0] ? " rank " : "",
           process.rank, levels[level].name);
    va_start(arguments, format);
    append_list(&line, format, arguments);
    va_end(arguments);
    if (uses == levels[level].most_lines)
        append(&line, " (no more lines of this kind will be logged)");
    end_line(&line);
    emit(&line);
    errno = saved_errno;
}
