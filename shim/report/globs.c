/* Lists of shell globs. */
#include "shim/report/globs.h"

#include <errno.h>
#include <fnmatch.h>

#include "shim/report/knob_table.h"
#include "shim/report/span.h"

bool text_matches_globs(const char *comma_separated_globs, const char *name)
{
    int saved_errno = errno;
    bool matches = false;
    char glob[KNOB_TEXT_SIZE];
    struct span item;

    while (name && !matches && span_next_item(&comma_separated_globs, &item)) {
        if (item.length > 0 && span_copy(item, glob, sizeof glob))
            matches = fnmatch(glob, name, 0) == 0;
    }
    errno = saved_errno;
    return matches;
}
