/* Reads the loaded objects, as dl_iterate_phdr() shows them. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct import {
    const char *name;
    void **slot;
};

/* Returns true to stop. */
typedef bool import_visitor(const struct import *import, void *data);

/* Whether it is linked against a library whose name starts with `prefix`. */
bool object_needs(const struct dl_phdr_info *object, const char *prefix);

/* Both return whether the visitor stopped. A call's slot is only ever jumped through. */
bool object_visit_calls(const struct dl_phdr_info *object, import_visitor *visit, void *data);
bool object_visit_imports(const struct dl_phdr_info *object, import_visitor *visit, void *data);

/* Whether `text` occurs in its read-only data. */
bool object_mentions(const struct dl_phdr_info *object, const char *text);

/* Whether `address` stays writable once the object is loaded. */
bool object_can_write(const struct dl_phdr_info *object, const void *address);
