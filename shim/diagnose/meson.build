diagnose_sources = files(
  'audit.c',
  'audit_binding.c',
  'audit_nodes.c',
  'events.c',
  'finding_table.c',
  'findings.c',
  'timeline.c',
  'watch.c',
)
