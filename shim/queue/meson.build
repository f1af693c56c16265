queue_sources = files(
  'op_class.c',
  'ring.c',
)
