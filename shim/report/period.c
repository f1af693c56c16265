/* Some runs of four kernels occur once in a step, so the gap between two occurrences is a step.
 * Those inside a stack of layers recur sooner, and those of an occasional log line later. The step
 * is the longest even gap that more than a few runs share. Steps need not be exactly alike.
 *
 * Syncs are no guide, since a step may have several or none. They decide only where the kernels
 * cannot, as in a solver that launches one or two kernels over and over. */
#include "shim/report/period.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include "util/hash.h"

enum {
    RUN_LENGTH = 4, /* as many kernels as fit a word */
    PROBES = 8,
    GAP_TOLERANCE = 8, /* gaps within an eighth of each other are alike */
    FEWEST_STEPS = 2,
    /* A step needs runs of its own: one for so many launches, and one in so many of all the even
     * runs. A model's head adds much to what its layers launch, and a log line little to a step. */
    LAUNCHES_PER_RUN = 256,
    ENOUGH_FOR_ANY_LENGTH = 24,
    RUNS_PER_RUN = 8,
    ENOUGH_AMONG_ANY = 12,
};

struct sequence {
    const uint16_t *launches;
    uint32_t count;
    uint16_t ignored_bits;
};

typedef void gap_visitor(struct recurrence *run, uint32_t gap);

/* NULL if the table is too full. The runs that came first are sample enough. Each pass over the
 * launches gives a run the same slot. */
static struct recurrence *find_run(struct period_table *table, uint64_t kernels)
{
    for (uint64_t i = 0; i < PROBES; i++) {
        struct recurrence *run = &table->slots[(hash_mix(0, kernels) + i) % PERIOD_TABLE_SIZE];

        if (run->latest == 0)
            run->kernels = kernels;
        if (run->kernels == kernels)
            return run;
    }
    return NULL;
}

static void visit_gaps(struct sequence sequence, struct period_table *table, gap_visitor *visit)
{
    uint64_t kernels = 0;

    for (size_t i = 0; i < PERIOD_TABLE_SIZE; i++)
        table->slots[i].latest = 0;
    for (uint32_t end = 1; end <= sequence.count; end++) {
        kernels = kernels << 16 | (uint16_t)(sequence.launches[end - 1] & ~sequence.ignored_bits);

        struct recurrence *run = end >= RUN_LENGTH ? find_run(table, kernels) : NULL;

        if (run && run->latest > 0)
            visit(run, end - run->latest);
        if (run)
            run->latest = end;
    }
}

static bool are_alike(uint32_t gap, uint32_t usual)
{
    return MAX(gap, usual) - MIN(gap, usual) <= usual / GAP_TOLERANCE;
}

/* Boyer and Moore's majority vote, in which a gap has a vote for each launch in it. */
static void vote(struct recurrence *run, uint32_t gap)
{
    if (are_alike(gap, run->usual_gap)) {
        run->lead += gap;
    } else if (gap <= run->lead) {
        run->lead -= gap;
    } else {
        run->usual_gap = gap;
        run->lead = gap - run->lead;
    }
}

static void add_if_usual(struct recurrence *run, uint32_t gap)
{
    if (!are_alike(gap, run->usual_gap))
        return;
    if (run->even.steps++ == 0)
        run->even.first = run->latest;
    run->even.launches += gap;
    run->even.end = run->latest + gap;
}

/* Moves the runs whose usual gaps cover most of the launches to the front, and counts them. */
static size_t keep_even_runs(struct period_table *table, uint32_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < PERIOD_TABLE_SIZE; i++)
        if (table->slots[i].even.steps >= FEWEST_STEPS && table->slots[i].even.launches > count / 2)
            table->slots[kept++] = table->slots[i];
    return kept;
}

static uint32_t mean_gap(struct period period)
{
    return period.steps > 0 ? period.launches / period.steps : 0;
}

static bool is_shared(uint32_t gap, const struct recurrence *runs, size_t count)
{
    size_t for_length = MIN(howmany(gap, LAUNCHES_PER_RUN), ENOUGH_FOR_ANY_LENGTH);
    size_t among_all = MIN(howmany(count, RUNS_PER_RUN), ENOUGH_AMONG_ANY);
    size_t needed = MAX(for_length, among_all);

    for (size_t i = 0; i < count && needed > 0; i++)
        needed -= are_alike(runs[i].usual_gap, gap);
    return needed == 0;
}

/* Of two measures of one gap, the one that covers more launches is the better. */
static bool is_better(struct period period, struct period best)
{
    if (are_alike(mean_gap(period), mean_gap(best)))
        return period.launches > best.launches;
    return mean_gap(period) > mean_gap(best);
}

static struct period longest_shared_gap(struct sequence sequence, struct period_table *table)
{
    struct period best = {0};

    memset(table, 0, sizeof *table);
    visit_gaps(sequence, table, vote);
    visit_gaps(sequence, table, add_if_usual);

    size_t kept = keep_even_runs(table, sequence.count);

    for (const struct recurrence *run = table->slots; run < table->slots + kept; run++)
        if (is_better(run->even, best) && is_shared(run->usual_gap, table->slots, kept))
            best = run->even;
    return best;
}

struct period period_find(const uint16_t *launches, uint32_t count, struct period_table *table)
{
    struct period by_kernels =
        longest_shared_gap((struct sequence){launches, count, PERIOD_AFTER_SYNC}, table);

    if (by_kernels.steps == 0 || mean_gap(by_kernels) > RUN_LENGTH)
        return by_kernels;

    struct period by_syncs = longest_shared_gap((struct sequence){launches, count, 0}, table);

    return mean_gap(by_syncs) > mean_gap(by_kernels) ? by_syncs : by_kernels;
}
