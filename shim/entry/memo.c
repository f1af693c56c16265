#include "shim/entry/memo.h"

#include "shim/engine/gate.h"
#include "shim/engine/spin.h"
#include "shim/report/knobs.h"
#include "tracker/hash.h"

enum {
    SETS = 2048,
    WAYS = 2
};

struct memo {
    struct question question;
    uint64_t answer;
};

static atomic_bool lock;
static struct memo memos[SETS][WAYS];

static struct memo *set_of(const struct question *question)
{
    uint64_t hash = hash_mix((uintptr_t)question->asked ^ (uintptr_t)question->context << 16,
                             (uintptr_t)question->subject ^ question->detail * 0x10001000100U);

    return memos[hash % SETS];
}

static bool is_usable(void)
{
    return knobs.shortcuts && gate_reason() == REASON_NONE;
}

bool memo_recall(struct question *question, uint64_t *answer)
{
    const struct memo *set = set_of(question);
    bool found = false;

    question->epoch = gate_epoch();
    /* Asking the driver is better than waiting. */
    if (!is_usable() || !spin_try_lock(&lock))
        return false;
    for (int way = 0; way < WAYS && !found; way++) {
        found = memcmp(&set[way].question, question, sizeof *question) == 0;
        *answer = set[way].answer;
    }
    spin_unlock(&lock);
    return found;
}

void memo_keep(const struct question *question, uint64_t answer)
{
    struct memo *set = set_of(question);

    if (!is_usable() || !spin_try_lock(&lock))
        return;
    memmove(set + 1, set, (WAYS - 1) * sizeof *set);
    set[0] = (struct memo){*question, answer};
    spin_unlock(&lock);
}
