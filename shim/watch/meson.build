watch_sources = files(
  'audit.c',
  'audit_binding.c',
  'audit_nodes.c',
  'backtrace.c',
  'events.c',
  'findings.c',
  'heap.c',
  'pieces.c',
  'watch.c',
)
