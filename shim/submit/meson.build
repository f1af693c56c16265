submit_sources = files(
  'builder.c',
  'destroyed_streams.c',
  'dispatch.c',
  'enqueue.c',
  'execute.c',
  'flush.c',
  'invalidate.c',
  'send.c',
  'shutdown.c',
  'submit_lock.c',
  'transfers.c',
  'worker.c',
)
