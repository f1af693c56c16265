util_sources = files(
  'ancestors.c',
  'cpus.c',
  'forks.c',
  'names.c',
  'objects.c',
  'ranges.c',
  'ranks.c',
  'readable.c',
  'stack.c',
  'thread.c',
)
