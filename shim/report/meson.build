parser_sources = files('file_pattern.c', 'globs.c', 'knob_table.c', 'span.c')

report_sources = parser_sources + files(
  'counters.c',
  'dump.c',
  'file.c',
  'job.c',
  'json.c',
  'kept_out.c',
  'knob_loader.c',
  'knobs.c',
  'log.c',
  'nvtx.c',
  'output.c',
  'period.c',
  'process.c',
  'stats.c',
  'stats_json.c',
  'step_timer.c',
  'thread_times.c',
  'timing.c',
)
