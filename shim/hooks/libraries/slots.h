/* Leads the program's calls of cuBLAS, cuBLASLt and cuDNN to our wrappers.
 *
 * We export none of their names, for the reasons in runtime.h. We rewrite the program's call slots,
 * and answer its dlsym. A key is only complete if every setter is seen, so a library is given up as
 * soon as any could be reached another way. The libraries' calls of each other are left alone. */
#pragma once

#include <stdbool.h>

/* Takes over the slots of the objects that were loaded since the last call. Returns whether all
 * are ours now. It may take the loader's lock. */
bool slots_are_ours(void);

/* A thread that was binding a slot lazily while we wrote it has undone that. Call this before
 * first relying on a key: by then it has finished. */
void slots_look_again(void);

/* Whether it is spelt like one of their functions. Safe before libc is initialised. */
bool slots_is_library_name(const char *name);
bool slots_is_library(const char *path);

/* What dlsym should give in place of `real`, which a library defines. NULL leaves it as it is. */
void *slots_wrap(const char *name, void *real);
