tracker_sources = files(
  'memory/allocations.c',
  'memory/pages.c',
  'memory/pool_cache.c',
  'steps/choice.c',
  'steps/history.c',
  'steps/loops.c',
  'steps/path_tree.c',
  'steps/paths.c',
  'steps/pointers.c',
  'steps/siblings.c',
  'steps/steps.c',
  'steps/tracker.c',
)
