# scripts/test-blocks runs this folder's tests, since they need downloads.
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

alias_target('blocks_inputs', libcgshim_copy, sim_driver, findings_program, fatbins, stand_in_runtimes)
