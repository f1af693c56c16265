queue_sources = files(
  'held_frees.c',
  'op_class.c',
  'ring.c',
  'segment.c',
)
