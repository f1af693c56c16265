test(
  'engine',
  executable(
    'test_engine',
    tracker_sources,
    'test_cutter.c',
    'test_laps.c',
    'test_shifts.c',
    'test_strategy.c',
    'test_ticks.c',
    'test_twins.c',
    include_directories: root_include,
    dependencies: [criterion, uthash],
  ),
  suite: 'unit',
)
