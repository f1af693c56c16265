# check_findings runs pool_program. scripts/test-blocks runs the tests in Python, which need
# downloads.
pool_program = executable(
  'pool_program',
  'pool_program.c',
  c_args: '-fno-optimize-sibling-calls',
  dependencies: [program_support, libdl],
  link_depends: sim_driver,
)
executable(
  'block_cost',
  'block_cost.c',
  dependencies: [program_support, libdl],
  link_depends: sim_driver,
)
embedder = executable('embedder', 'embedder.c', dependencies: libdl)

stand_in_runtimes = []
foreach major : ['12', '13']
  stand_in_runtimes += shared_library(
    'cudart' + major,
    'stand_in_runtime.c',
    include_directories: root_include,
    dependencies: cuda_headers,
    link_args: [sim_driver.full_path(), '-Wl,-soname,libcudart.so.@0@,--default-symver'.format(major)],
    link_depends: sim_driver,
  )
endforeach

alias_target(
  'blocks_inputs',
  libcgshim_copy,
  sim_driver,
  pool_program,
  embedder,
  fatbins,
  stand_in_runtimes,
)
