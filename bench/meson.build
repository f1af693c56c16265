# The runners compile these where they run. Building them here puts them under the same warnings.
executable('scale', 'scale.c', dependencies: [cuda_headers, libdl])
shared_module('sampler', 'sampler.c')

shared_module('cgshim_no_launch', 'no_launch.c', skip_source, dependencies: shim)
skip_switch = shared_module(
  'cgshim_skip_switch',
  'skip_switch.c',
  launch_path_source,
  skip_source,
  dependencies: shim,
  link_args: '-Wl,--wrap=skip_or_call,--wrap=skip_backoff_note_passed',
)

executable(
  'tracker_bench',
  'tracker_bench.c',
  tracker_sources,
  util_sources,
  include_directories: root_include,
  dependencies: uthash,
)
