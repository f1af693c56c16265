util_sources = files(
  'cpus.c',
  'forks.c',
  'names.c',
  'ranges.c',
  'ranks.c',
  'readable.c',
  'thread.c',
)
