queue_sources = files(
  'queue.c',
)
