#include <criterion/criterion.h>
#include <pthread.h>

#include "shim/diagnose/journal.h"
#include "util/spin.h"

enum {
    WRITERS = 4,
    ENTRIES = 20000,
    MOST_WORDS = 64,
    PATIENCE_MS = 5000,
};

static _Atomic uint64_t handled[WRITERS];
static atomic_bool is_garbled;

static uint32_t words_in(uint64_t number)
{
    return (uint32_t)(number % MOST_WORDS);
}

static void handle(const struct journal_entry *entry)
{
    uint64_t number = handled[entry->upload.to]++;
    bool is_whole =
        entry->upload.bytes == number && entry->data_size == words_in(number) * sizeof *entry->data;

    for (uint32_t i = 0; is_whole && i < words_in(number); i++)
        is_whole = entry->data[i] == number;
    if (!is_whole)
        is_garbled = true;
    journal_catch_up(); /* as the registry does for the tracker */
}

static void write_entry(uint64_t writer, uint64_t number)
{
    struct journal_entry *entry =
        journal_reserve(JOURNAL_UPLOAD, words_in(number) * (uint32_t)sizeof *entry->data);

    entry->upload.to = writer;
    entry->upload.bytes = number;
    for (uint32_t i = 0; i < words_in(number); i++)
        entry->data[i] = number;
    journal_commit();
}

static void *write_many(void *writer)
{
    for (uint64_t number = 0; number < ENTRIES; number++)
        write_entry((uintptr_t)writer, number);
    journal_catch_up();
    return (void *)(uintptr_t)handled[(uintptr_t)writer];
}

Test(journal, hands_on_each_threads_entries_whole_and_in_order)
{
    pthread_t threads[WRITERS];
    void *seen;

    journal_start(handle);
    for (uintptr_t i = 0; i < WRITERS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, write_many, (void *)i), 0);
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], &seen);
        cr_assert_eq((uintptr_t)seen, ENTRIES);
    }
    cr_assert_not(is_garbled);
}

Test(journal, needs_no_later_call_even_after_a_lull)
{
    journal_start(handle);
    for (uint64_t number = 0; number < 3; number++) {
        spin_sleep(UINT64_C(30) * NS_PER_MS);
        write_entry(0, number);
        for (int waited = 0; handled[0] == number && waited < PATIENCE_MS; waited++)
            spin_sleep(NS_PER_MS);
        cr_assert_eq(handled[0], number + 1);
    }
}
