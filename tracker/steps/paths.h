/* The paths that steps have taken. A path is an exact sequence of kernels, and a site is a place on
 * it, so a branch shifts no other path's sites. A zeroed table is empty. */
#pragma once

#include <stddef.h>

#include "tracker/steps/steps.h"

enum {
    PATHS_MAX = 64,
    PATHS_MAX_BYTES = 16 << 20
};

struct site_pointer {
    uint64_t address;
    uint64_t generation;
    uint64_t origin; /* the address that it kept through warm-up, or 0 */
    uint64_t name;   /* 0 until it is needed */
    struct word_place place;
    bool is_settled; /* from now on its changes are findings */
    bool is_static;
    bool is_aligned;     /* all through warm-up */
    bool is_alias;       /* inside a struct, it repeated another word of the launch */
    bool is_non_pointer; /* inside a struct, it has since held something that is no pointer */
};

struct site {
    const struct kernel *kernel;
    struct site_pointer *pointers;
    uint32_t pointer_count;
    uint32_t hash_before; /* of the kernels from the start of the step to here */
    uint32_t hash_after;  /* and from here to its end */
    uint32_t original;    /* the first site with this kernel and these pointers */
};

struct path {
    uint64_t visits;
    uint64_t warm_visits; /* how many of them are warm-up */
    uint64_t last_visit;  /* the launch that began it */
    uint64_t hash;
    size_t bytes;
    struct site_pointer *pointers; /* room for all the pointers of its first step */
    uint32_t length;
    struct site sites[];
};

struct paths {
    struct path *all[PATHS_MAX];
    uint32_t count;
    size_t bytes;
};

/* The site's pointer at `place`, or NULL. */
const struct site_pointer *site_pointer_at(const struct site *site, struct word_place place);

/* The path of these launches, added if it is new; NULL if there is no room for it. */
struct path *paths_intern(struct paths *paths, const struct launch_history *history,
                          struct launch_range launches);

/* The path that these launches follow the farthest, and how far; NULL if they follow none. */
struct path *paths_closest(const struct paths *paths, const struct launch_history *history,
                           struct launch_range launches, uint32_t *shared);

/* Forgets the paths that were last taken at or after `launch`. */
void paths_forget_since(struct paths *paths, uint64_t launch);

/* A run of launches with no branch, in the tree that the paths form by their common beginnings. */
struct path_node {
    int parent; /* an earlier node, or -1 */
    uint32_t launches;
    uint64_t visits;
    const struct kernel *first;
    const struct kernel *last;
};

struct path_tree {
    struct path_node nodes[2 * PATHS_MAX];
    uint32_t node_count;
    uint32_t static_pointers; /* on the path that has held the most launches */
    uint32_t dynamic_pointers;
};

void paths_tree(const struct paths *paths, struct path_tree *tree);
