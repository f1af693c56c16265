/* The only way to include uthash: by default it would exit the process when memory runs out. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* Whether the HASH_ADD just made on `item`, through its `hh` member, found the memory it needed. */
#define TABLE_ADDED(item) ((item)->hh.tbl != NULL)
