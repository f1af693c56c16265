policy_sources = files(
  'autotune.c',
  'backoff.c',
  'batcher.c',
  'intervals.c',
  'policy.c',
  'samples.c',
)
