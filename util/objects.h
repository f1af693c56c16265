/* Reads the loaded objects, as dl_iterate_phdr() shows them. */
#pragma once

#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct import {
    const char *name;
    void **slot;
    bool is_call; /* the slot is only ever jumped through */
};

/* Returns true to stop. */
typedef bool import_visitor(const struct import *import, void *data);

/* dl_iterate_phdr(), made safe against a fork by another thread. */
int objects_iterate(int (*visit)(struct dl_phdr_info *object, size_t size, void *data), void *data);

/* How many objects the loader has added so far, and how many of those it has unloaded. */
uint64_t objects_added(void);
uint64_t objects_removed(void);

/* Visits those that it has added since the first count was `first`, and perhaps a few more. */
void objects_iterate_since(uint64_t first,
                           int (*visit)(struct dl_phdr_info *object, size_t size, void *data),
                           void *data);

/* Whether the file name in `path`, which may be NULL, starts with `prefix`. */
bool object_is_named(const char *path, const char *prefix);

/* Copies out the path of the first object that is so named. */
bool objects_find(const char *prefix, char path[static PATH_MAX]);

/* What `found` points to lasts until that object is unloaded. */
bool objects_find_containing(const void *address, struct dl_phdr_info *found);

/* The name of the exported function that holds `address`, or NULL. Unlike dladdr(), it does not
 * wait for other threads' constructors. */
const char *object_function_at(const struct dl_phdr_info *object, const void *address);

/* Whether it is linked against a library whose name starts with `prefix`. */
bool object_needs(const struct dl_phdr_info *object, const char *prefix);

/* Whether `symbol` is among the names that it exports or imports. */
bool object_names(const struct dl_phdr_info *object, const char *symbol);

/* Both return whether the visitor stopped. */
bool object_visit_calls(const struct dl_phdr_info *object, import_visitor *visit, void *data);
bool object_visit_imports(const struct dl_phdr_info *object, import_visitor *visit, void *data);

/* Whether `text` occurs in its read-only data. */
bool object_mentions(const struct dl_phdr_info *object, const char *text);

/* Whether `address` stays writable once the object is loaded. */
bool object_can_write(const struct dl_phdr_info *object, const void *address);

bool object_contains(const struct dl_phdr_info *object, const void *address);

/* Stores with release order. For a slot that has become read-only, the loader must have finished
 * with the object, and no other thread may be writing one. */
bool object_write_slot(const struct dl_phdr_info *object, void **slot, void *value);
