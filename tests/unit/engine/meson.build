test(
  'engine',
  executable(
    'test_engine',
    tracker_sources,
    '../../../shim/engine/rests.c',
    'test_cutter.c',
    'test_laps.c',
    'test_rests.c',
    'test_shifts.c',
    'test_strategy.c',
    'test_ticks.c',
    'test_twins.c',
    include_directories: root_include,
    dependencies: [criterion, cuda_headers, uthash],
  ),
  suite: 'unit',
)
