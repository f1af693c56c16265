policy_sources = files(
  'autotune.c',
  'backoff.c',
  'batcher.c',
  'gaps.c',
  'intervals.c',
  'policy.c',
  'samples.c',
)
