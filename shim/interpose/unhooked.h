/* Unhooked paths: ways for a library to reach the driver without passing through our wrappers.
 *
 * Work sent by such a path would overtake held work, so once one is found nothing more is held.
 * They appear when a library is loaded. Our dlopen must jump to the real one, and so never sees it
 * return: it sets process_needs_rescan, and the next CUDA call examines the new objects. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The path of another library that defines `symbol`, other than the driver and libc, or NULL. */
const char *unhooked_find_other_definition(const char *symbol);

/* Whether cgshim's table lists a driver export. */
typedef bool symbol_test(const char *symbol);

/* Examines what has been loaded since the last call, and stops holding if it has such a path. */
void unhooked_check(symbol_test *is_known);

/* The loader's count of added objects, as the latest of those calls found it. */
uint64_t unhooked_objects_noticed(void);

/* Reports an unhooked path that was found elsewhere, at any time. `why` is never freed. */
void unhooked_report(const char *why);

/* Called from assembly. Each returns the function that the program's call is to jump to. */
void *route_dlopen(const char *path, int flags, long unused, const void *caller);
void *route_dlmopen(long namespace, const char *path, int flags, const void *caller);
