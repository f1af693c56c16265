/* Lists of shell globs, as in CGSHIM_EXCLUDE. */
#pragma once

#include <stdbool.h>

/* Whether any glob matches the whole of `name`. Spaces around a glob do not count, and nothing
 * matches if either argument is NULL. */
bool text_matches_globs(const char *comma_separated_globs, const char *name);
