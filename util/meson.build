util_sources = files(
  'ancestors.c',
  'cpus.c',
  'forks.c',
  'names.c',
  'ranges.c',
  'ranks.c',
  'readable.c',
  'thread.c',
)
