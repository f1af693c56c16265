tracker_tests = executable(
  'test_tracker',
  tracker_sources,
  util_sources,
  '../../../shim/diagnose/finding_table.c',
  'generator.c',
  'program.c',
  'test_allocations.c',
  'test_generated.c',
  'test_finding_table.c',
  'test_names.c',
  'test_pool_cache.c',
  'test_pages.c',
  'test_pointers.c',
  'test_steps.c',
  include_directories: root_include,
  dependencies: [criterion, uthash],
)
test('tracker', tracker_tests, suite: 'unit', timeout: 120)
