# The runners compile these where they run. Building them here puts them under the same warnings.
executable('scale', 'scale.c', dependencies: [cuda_headers, libdl])
shared_module('sampler', 'sampler.c')

shared_module('cgshim_no_launch', 'no_launch.c', skip_source, dependencies: shim)
shared_module('cgshim_no_library', 'no_library.c', launch_path_source, dependencies: shim)

executable(
  'tracker_bench',
  'tracker_bench.c',
  tracker_sources,
  util_sources,
  include_directories: root_include,
  dependencies: uthash,
)
