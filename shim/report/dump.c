/* CGSHIM_DUMP: the events file and its size cap. */
#include "shim/report/dump.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "shim/locks.h"
#include "shim/report/log.h"
#include "shim/report/output.h"
#include "shim/report/process.h"
#include "util/clock.h"

enum {
    FORMAT_VERSION = 1,
    MIB = 1 << 20,
    LINE_SIZE = MIB,
    LARGEST_RESERVE = 4 * MIB,
    TRUNCATED_LINE_SIZE = 128,
};

/* The process whose dump takes events, or 0. It spares the others the lock, and a forked child
 * could wait for that for ever. Its release publishes dump_start()'s set-up. */
static _Atomic pid_t writer;

static struct mutex lock = MUTEX(LOCK_DUMP);

static struct {
    struct output output;
    struct json line;
    uint64_t start_ns;
    uint64_t ceiling;     /* on the file's size, for now */
    bool is_closing;      /* the reserve is in use */
    bool has_lost_events; /* to the cap */
    uint64_t mark_start;  /* where a "truncated" line ends the file, or 0 */
    int saved_errno;
} dump;

static uint64_t limit_bytes(void)
{
    return (uint64_t)knobs.dump_mb * MIB;
}

static bool enter(void)
{
    pid_t pid = atomic_load_explicit(&writer, memory_order_acquire);

    if (pid == 0 || pid != getpid())
        return false;
    mutex_lock(&lock);
    dump.saved_errno = errno;
    return true;
}

static void leave(void)
{
    if (!dump.output.is_open)
        atomic_store(&writer, 0);
    errno = dump.saved_errno;
    mutex_unlock(&lock);
}

static struct json *open_event(const char *event)
{
    dump.line = (struct json){.text = dump.line.text, .capacity = LINE_SIZE};
    json_open_object(&dump.line, NULL);
    json_string(&dump.line, "event", event);
    json_number(&dump.line, "time_us", (clock_ns() - dump.start_ns) / NS_PER_US);
    return &dump.line;
}

static void close_event(struct json *event)
{
    json_close_object(event);
    json_end_line(event);
}

static void write_truncated_mark(void)
{
    struct json *event = open_event("truncated");

    json_number(event, "limit_bytes", limit_bytes());
    close_event(event);
    dump.mark_start = dump.output.size;
    output_write(&dump.output, event);
}

/* The mark is written at once, in case of a kill. An orderly exit moves it after the last events.
 */
static void lose_event(void)
{
    if (!dump.has_lost_events)
        log_warn("the dump has reached CGSHIM_DUMP_MB=%u, so events are left out", knobs.dump_mb);
    dump.has_lost_events = true;
    if (!dump.is_closing)
        write_truncated_mark();
}

static bool write_event(struct json *event)
{
    close_event(event);
    if (event->overflowed)
        log_warn("an event of more than %d bytes is left out of the dump", LINE_SIZE);
    else if (dump.output.size + event->length > dump.ceiling)
        lose_event();
    else
        return output_write(&dump.output, event);
    return false;
}

static void write_header(void)
{
    struct json *header = open_event("header");

    json_number(header, "version", FORMAT_VERSION);
    json_string(header, "cgshim", CGSHIM_VERSION);
    process_write_json(header);
    knobs_write_json(header, "knobs");
    write_event(header);
}

void dump_start(void)
{
    int saved_errno = errno;

    if (!knobs.dump)
        return;
    dump.line.text = malloc(LINE_SIZE);
    if (!dump.line.text) {
        log_warn("ignoring CGSHIM_DUMP: out of memory");
    } else if (output_open(&dump.output, "CGSHIM_DUMP", knobs.dump)) {
        dump.ceiling = limit_bytes() - MIN(limit_bytes() / 4, LARGEST_RESERVE);
        dump.start_ns = clock_ns();
        write_header();
        atomic_store_explicit(&writer, getpid(), memory_order_release);
    }
    errno = saved_errno;
}

struct json *dump_begin(const char *event)
{
    if (!enter())
        return NULL;
    if (dump.output.is_open && dump.mark_start == 0)
        return open_event(event);
    leave();
    return NULL;
}

void dump_end(struct json *event)
{
    write_event(event);
    leave();
}

uint64_t dump_end_with_counter(struct json *event, size_t position)
{
    uint64_t offset = dump.output.size + position;
    bool is_written = write_event(event);

    leave();
    return is_written ? offset : 0;
}

void dump_set_counter(uint64_t offset, uint64_t value)
{
    char digits[JSON_COUNTER_WIDTH];
    struct json counter = {.text = digits, .capacity = sizeof digits};

    json_counter(&counter, NULL, value);
    if (offset == 0 || counter.overflowed || !enter())
        return;
    output_overwrite(&dump.output, offset, &counter);
    leave();
}

void dump_use_reserve(void)
{
    if (!enter())
        return;
    if (dump.mark_start != 0)
        output_rewind(&dump.output, dump.mark_start);
    dump.mark_start = 0;
    dump.is_closing = true;
    dump.ceiling = limit_bytes() - TRUNCATED_LINE_SIZE;
    leave();
}

void dump_finish(void)
{
    if (!enter())
        return;
    if (dump.has_lost_events && dump.mark_start == 0)
        write_truncated_mark();
    output_close(&dump.output);
    leave();
}
