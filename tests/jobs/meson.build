# Step times, against a program's own timer. tests/cli/test_live.py has the unclean exits.
timed_loop = executable(
  'timed_loop',
  'timed_loop.c',
  dependencies: program_support,
  link_depends: sim_driver,
)

test(
  'jobs',
  executable('test_step_times', 'test_step_times.c', dependencies: [criterion, harness]),
  depends: [libcgshim, sim_driver, timed_loop, fatbins],
  suite: 'behaviour',
  timeout: 300,
)
