tracker_sources = files(
  'allocations.c',
  'choice.c',
  'history.c',
  'ledger.c',
  'loops.c',
  'names.c',
  'nursery.c',
  'pages.c',
  'path_tree.c',
  'paths.c',
  'pointers.c',
  'ranges.c',
  'siblings.c',
  'steps.c',
  'tracker.c',
)

# Where batches end, how they are sent, and which arguments to shift.
tracker_sources += files(
  'cutter.c',
  'laps.c',
  'shifts.c',
  'sightings.c',
  'strategy.c',
  'trial.c',
  'twins.c',
)
