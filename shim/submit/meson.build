submit_sources = files(
  'builder.c',
  'destroyed_streams.c',
  'dispatch.c',
  'enqueue.c',
  'execute.c',
  'flush.c',
  'invalidate.c',
  'pool.c',
  'shutdown.c',
  'transfers.c',
  'worker.c',
)
