graph_sources = files(
  'cache.c',
  'graph.c',
  'seen_counts.c',
  'variants.c',
)
