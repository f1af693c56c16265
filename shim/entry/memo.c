#include "shim/entry/memo.h"

#include "shim/engine/gate.h"
#include "shim/report/knobs.h"
#include "tracker/hash.h"

enum {
    SETS = 2048,
    WAYS = 2
};

enum {
    QUESTION_WORDS = sizeof(struct question) / sizeof(uint64_t)
};

struct memo {
    _Atomic uint64_t question[QUESTION_WORDS];
    _Atomic uint64_t answer;
};

/* Odd while a writer is at work. Readers take no lock, and give up if it moves under them. */
static _Atomic uint64_t version;
static struct memo memos[SETS][WAYS];

static struct memo *set_of(const struct question *question)
{
    uint64_t hash = hash_mix((uintptr_t)question->asked ^ (uintptr_t)question->context << 16,
                             (uintptr_t)question->subject ^ question->detail * 0x10001000100U);

    return memos[hash % SETS];
}

bool memo_is_usable(void)
{
    return knobs.shortcuts && gate_reason() == REASON_NONE;
}

static bool is_about(const struct memo *memo, const struct question *question)
{
    uint64_t words[QUESTION_WORDS];

    memcpy(words, question, sizeof words);
    for (size_t i = 0; i < QUESTION_WORDS; i++)
        if (memo->question[i] != words[i])
            return false;
    return true;
}

bool memo_recall(struct question *question, uint64_t *answer)
{
    const struct memo *set = set_of(question);
    uint64_t seen = version;

    question->epoch = gate_epoch();
    for (int way = 0; way < WAYS && seen % 2 == 0 && memo_is_usable(); way++) {
        if (is_about(&set[way], question)) {
            *answer = set[way].answer;
            return version == seen;
        }
    }
    return false;
}

void memo_keep(const struct question *question, uint64_t answer)
{
    struct memo *set = set_of(question);
    uint64_t words[QUESTION_WORDS];
    uint64_t seen = version & ~UINT64_C(1);

    if (!memo_is_usable() || !atomic_compare_exchange_strong(&version, &seen, seen + 1))
        return;

    /* The epoch is the last word, so this takes a way that is out of date if there is one. */
    struct memo *memo = &set[set[0].question[QUESTION_WORDS - 1] == question->epoch];

    memcpy(words, question, sizeof words);
    for (size_t i = 0; i < QUESTION_WORDS; i++)
        atomic_store_explicit(&memo->question[i], words[i], memory_order_release);
    atomic_store_explicit(&memo->answer, answer, memory_order_release);
    atomic_store_explicit(&version, seen + 2, memory_order_release);
}
