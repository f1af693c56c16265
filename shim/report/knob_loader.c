#include "shim/report/knob_loader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shim/report/knob_table.h"
#include "shim/report/log.h"
#include "shim/report/process.h"

enum {
    DESCRIPTION_SIZE = 160
};

/* Copies, since the program may change its environment. */
static struct knob_value values[KNOB_COUNT];

static bool is_default(enum knob_id id)
{
    return strcmp(values[id].text, knob_table[id].fallback) == 0;
}

static void warn_of_bad_value(const struct knob *knob)
{
    char allowed[DESCRIPTION_SIZE];

    knob_describe(knob, allowed, sizeof allowed);
    log_warn("ignoring %s=\"%.100s\": it takes %s; it stays %s", knob->name, getenv(knob->name),
             allowed, knob->fallback[0] ? knob->fallback : "unset");
}

static void warn_if_misspelt(const char *variable)
{
    struct span name = {variable, strcspn(variable, "=")};
    struct span prefix = span_of(KNOB_PREFIX);

    if (name.length < prefix.length || !span_equals((struct span){variable, prefix.length}, prefix))
        return;

    const char *nearest = knob_nearest(name)->name;

    if (strlen(nearest) != name.length || memcmp(nearest, variable, name.length) != 0)
        log_warn("ignoring %.*s, which is not a knob: did you mean %s?", (int)name.length, variable,
                 nearest);
}

/* A bound that the user chose moves one left at its default. Of two chosen, the maximum stands. */
static void reconcile_batch_lengths(void)
{
    struct knob_value *shortest = &values[KNOB_ID_MIN_NODES];
    struct knob_value *longest = &values[KNOB_ID_MAX_NODES];

    if (shortest->number <= longest->number)
        return;
    if (is_default(KNOB_ID_MAX_NODES)) {
        *longest = *shortest;
        return;
    }
    log_warn("CGSHIM_MIN_NODES=%s is above CGSHIM_MAX_NODES=%s: using %s for both", shortest->text,
             longest->text, longest->text);
    *shortest = *longest;
}

void knobs_load(void)
{
    int saved_errno = errno;
    bool valid[KNOB_COUNT];

    /* Nothing can be said until the log's own knobs are known. */
    for (int id = 0; id < KNOB_COUNT; id++)
        valid[id] = knob_parse(&knob_table[id], getenv(knob_table[id].name), &values[id]);
    knobs_set(values);
    process_identify();
    log_start();

    for (char **variable = environ; variable && *variable; variable++)
        warn_if_misspelt(*variable);
    reconcile_batch_lengths();
    knobs_set(values);
    for (int id = 0; id < KNOB_COUNT; id++) {
        if (!valid[id])
            warn_of_bad_value(&knob_table[id]);
        if (!is_default(id))
            log_info("%s=%s", knob_table[id].name, values[id].text);
    }
    errno = saved_errno;
}
