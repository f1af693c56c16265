# Paths are relative to the build directory, so that it can be copied to a machine with a GPU.
build_prefix = meson.project_build_root() + '/'
harness_library = static_library(
  'harness',
  'counts.c',
  'run.c',
  'verdict.c',
  c_args: [
    '-DLIBRARY="@0@"'.format(libcgshim.full_path().replace(build_prefix, '')),
    '-DSIM_DIRECTORY="@0@"'.format(sim_directory.replace(build_prefix, '')),
  ],
  include_directories: root_include,
)
harness = declare_dependency(link_with: harness_library, include_directories: root_include)

executable('run_scenarios', 'run_scenarios.c', dependencies: [harness, threads])

test(
  'behaviour',
  executable(
    'test_behaviour',
    'test_demo.c',
    'test_scenarios.c',
    dependencies: [criterion, harness],
  ),
  depends: [libcgshim, sim_driver, demo_program, scenario_program, fatbins],
  suite: 'behaviour',
  is_parallel: false,
  timeout: 900,
)

test(
  'findings',
  executable('check_findings', 'check_findings.c', dependencies: harness),
  depends: [libcgshim, sim_driver, findings_program, fatbins],
  suite: 'behaviour',
  timeout: 600,
)

test(
  'simulator',
  executable(
    'test_simulator',
    'test_simulator.c',
    dependencies: [criterion, program_support],
    link_depends: sim_driver,
  ),
  env: {'LD_LIBRARY_PATH': sim_directory},
  suite: 'behaviour',
  timeout: 120,
)
