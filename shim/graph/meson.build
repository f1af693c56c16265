graph_sources = files(
  'cache.c',
  'exec.c',
  'graph.c',
  'seen_counts.c',
  'variants.c',
)
