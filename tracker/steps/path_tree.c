/* Joins the paths into a tree by their common beginnings. */
#include "tracker/steps/paths.h"

/* Roots with less than this share of the launches are set-up that happened to loop. */
enum {
    MINOR_ROOT_DIVISOR = 64
};

/* A set of paths, one bit each, that agree on their first `depth` kernels. */
struct bundle {
    uint64_t members;
    uint32_t depth;
};

_Static_assert(PATHS_MAX <= 64, "a bundle has a bit for each path");

static const struct path *first_of(const struct paths *paths, uint64_t members)
{
    return paths->all[__builtin_ctzll(members)];
}

static uint64_t launches_of(const struct path *path)
{
    return path->visits * path->length;
}

/* The members that go on with the same kernel as the first one that goes on at all. */
static uint64_t next_branch(const struct paths *paths, struct bundle bundle)
{
    uint64_t branch = 0;

    for (uint64_t rest = bundle.members; rest; rest &= rest - 1) {
        const struct path *path = first_of(paths, rest);

        if (path->length > bundle.depth &&
            (!branch || path->sites[bundle.depth].kernel ==
                            first_of(paths, branch)->sites[bundle.depth].kernel))
            branch |= rest & -rest;
    }
    return branch;
}

/* Advances the bundle to where its paths part, and describes the launches up to there. */
static struct path_node follow(const struct paths *paths, struct bundle *bundle, int parent)
{
    const struct site *sites = first_of(paths, bundle->members)->sites;
    struct path_node node = {.parent = parent, .first = sites[bundle->depth].kernel};

    for (; next_branch(paths, *bundle) == bundle->members; bundle->depth++) {
        node.last = sites[bundle->depth].kernel;
        node.launches++;
    }
    for (uint64_t rest = bundle->members; rest; rest &= rest - 1)
        node.visits += first_of(paths, rest)->visits;
    return node;
}

static uint64_t major_paths(const struct paths *paths)
{
    uint64_t members = 0;

    for (uint32_t i = 0; i < paths->count; i++) {
        uint64_t total = 0;
        uint64_t at_root = 0;

        for (uint32_t j = 0; j < paths->count; j++) {
            total += launches_of(paths->all[j]);
            if (paths->all[j]->sites[0].kernel == paths->all[i]->sites[0].kernel)
                at_root += launches_of(paths->all[j]);
        }
        members |= (uint64_t)(at_root >= total / MINOR_ROOT_DIVISOR) << i;
    }
    return members;
}

static void count_pointers(const struct paths *paths, struct path_tree *tree)
{
    const struct path *busiest = NULL;

    for (uint32_t i = 0; i < paths->count; i++) {
        if (!busiest || launches_of(paths->all[i]) > launches_of(busiest))
            busiest = paths->all[i];
    }
    for (uint32_t i = 0; busiest && i < busiest->length; i++) {
        const struct site *site = &busiest->sites[i];

        for (uint32_t j = 0; j < site->pointer_count; j++) {
            tree->static_pointers += site->pointers[j].is_static;
            tree->dynamic_pointers +=
                !site->pointers[j].is_static && !site->pointers[j].is_non_pointer;
        }
    }
}

void paths_tree(const struct paths *paths, struct path_tree *tree)
{
    struct bundle ends[2 * PATHS_MAX]; /* the paths as they leave each node */

    *tree = (struct path_tree){0};
    for (int parent = -1; parent < (int)tree->node_count; parent++) {
        struct bundle rest = parent < 0 ? (struct bundle){major_paths(paths), 0} : ends[parent];

        for (uint64_t branch; (branch = next_branch(paths, rest)); rest.members &= ~branch) {
            ends[tree->node_count] = (struct bundle){branch, rest.depth};
            tree->nodes[tree->node_count] = follow(paths, &ends[tree->node_count], parent);
            tree->node_count++;
        }
    }
    count_pointers(paths, tree);
}
