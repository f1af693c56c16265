/* Writers fill one buffer while the reader works through the other. The reader is our thread, or
 * else whoever needs the entries handled or finds the buffer full. */
#include "shim/diagnose/journal.h"

#include <errno.h>

#include "shim/locks.h"
#include "util/claim.h"
#include "util/thread.h"
#include "util/wakeup.h"

enum {
    BUFFER_SIZE = 512 << 10,
    /* Entries gather for so long, so that writers seldom have to wake the thread. */
    GATHER_NS = 4 * NS_PER_MS,
    SHORT_RUN_ENTRIES = 1 << 16,
};

struct buffer {
    size_t used;
    uint64_t claimed;
    _Alignas(CACHE_LINE) unsigned char bytes[BUFFER_SIZE];
};

static struct buffer buffers[2];

static struct {
    _Alignas(2 * CACHE_LINE) struct spinlock lock;
    struct buffer *buffer;
    bool is_reader_asleep;
    _Atomic uint64_t count; /* of all entries; changed under the lock */
    struct wakeup wakeup;
} writers = {.lock = SPINLOCK(LOCK_JOURNAL), .buffer = buffers};

static struct {
    _Alignas(2 * CACHE_LINE) struct mutex lock;
    void (*handle)(const struct journal_entry *entry);
    _Atomic uint64_t count; /* of those that have been handled */
} reader = {.lock = MUTEX(LOCK_WATCH)};

static _Thread_local bool is_reading;

static size_t entry_size(uint32_t data_size)
{
    return sizeof(struct journal_entry) + (data_size + 7) / 8 * (size_t)8;
}

void journal_lock(void)
{
    int saved_errno = errno;

    mutex_lock(&reader.lock);
    is_reading = true;
    spinlock_lock(&writers.lock);

    struct buffer *full = writers.buffer;
    uint64_t count = writers.count;

    writers.buffer = &buffers[full == buffers];
    spinlock_unlock(&writers.lock);
    for (size_t at = 0; at < full->used;) {
        const struct journal_entry *entry = (const void *)(full->bytes + at);

        reader.handle(entry);
        at += entry_size(entry->data_size);
    }
    full->used = full->claimed = 0;
    reader.count = count;
    errno = saved_errno;
}

void journal_unlock(void)
{
    is_reading = false;
    mutex_unlock(&reader.lock);
}

void journal_catch_up(void)
{
    if (is_reading || reader.count == writers.count)
        return;
    journal_lock();
    journal_unlock();
}

void journal_catch_up_if_short(void)
{
    if (writers.count < SHORT_RUN_ENTRIES)
        journal_catch_up();
}

struct journal_entry *journal_reserve(enum journal_kind kind, uint32_t data_size)
{
    size_t size = entry_size(data_size);

    for (spinlock_lock(&writers.lock); writers.buffer->used + size > BUFFER_SIZE;) {
        spinlock_unlock(&writers.lock);
        journal_catch_up();
        spinlock_lock(&writers.lock);
    }

    struct buffer *buffer = writers.buffer;
    struct journal_entry *entry = (void *)(buffer->bytes + buffer->used);

    buffer->used += size;
    buffer->claimed = claim_ahead(buffer->bytes, BUFFER_SIZE, buffer->used, buffer->claimed);
    entry->kind = kind;
    entry->data_size = data_size;
    return entry;
}

void journal_commit(void)
{
    bool must_wake = writers.is_reader_asleep;

    writers.is_reader_asleep = false;
    /* Relaxed, and no locked addition: the lock orders it, and a reader takes that too. */
    atomic_store_explicit(&writers.count,
                          atomic_load_explicit(&writers.count, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    spinlock_unlock(&writers.lock);
    if (must_wake)
        wakeup_signal(&writers.wakeup);
}

static void *keep_reading(void *unused)
{
    (void)unused;
    for (uint64_t seen = 0;;) {
        uint32_t ticket = wakeup_ticket(&writers.wakeup);

        spinlock_lock(&writers.lock);

        bool is_idle = writers.is_reader_asleep = writers.count == seen;

        seen = writers.count;
        spinlock_unlock(&writers.lock);
        if (!is_idle)
            journal_catch_up();
        else
            wakeup_wait(&writers.wakeup, ticket, WAKEUP_NO_LIMIT);
        spin_sleep(GATHER_NS);
    }
    return NULL;
}

/* Without the thread, entries are handled whenever the buffer is full, and at the exit. */
void journal_start(void (*handle)(const struct journal_entry *entry))
{
    reader.handle = handle;
    thread_start(keep_reading, NULL, "cgshim-track");
}
