/* The only way to include uthash: by default it would exit the process when memory runs out. */
#pragma once

#include <stdlib.h>

#include "util/hash.h"

/* Its own function takes 70 instructions for a pointer. */
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)hash_bytes(0, key, size))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* Whether the HASH_ADD just made on `item`, through its `hh` member, found the memory it needed. */
#define TABLE_ADDED(item) ((item)->hh.tbl != NULL)

/* Empties a table whose items came from malloc, and frees them. */
#define TABLE_FREE_ALL(head)                        \
    do {                                            \
        __typeof__(head) table_item = (head);       \
        HASH_CLEAR(hh, head);                       \
        while (table_item) {                        \
            void *table_next = table_item->hh.next; \
            free(table_item);                       \
            table_item = table_next;                \
        }                                           \
    } while (0)
