tracker_sources = files(
  'allocations.c',
  'history.c',
  'ledger.c',
  'loops.c',
  'names.c',
  'path_tree.c',
  'paths.c',
  'pointers.c',
  'ranges.c',
  'steps.c',
  'tracker.c',
)
