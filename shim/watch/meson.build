watch_sources = files(
  'backtrace.c',
  'events.c',
  'findings.c',
  'heap.c',
  'pieces.c',
  'watch.c',
)
