# As in the real ones, each symbol's version is the library's name. The tests' helpers are not
# exported, or the programs would take them from here and fail to load with the real libraries.
stand_in_link_args = '-Wl,-Bsymbolic,--default-symver,--exclude-libs,ALL'

# The programs find these through a run path, which LD_LIBRARY_PATH overrides for the real ones.
stand_ins = []
foreach source, library : {
  'blas': ['cublas', '13'],
  'blas_lt': ['cublasLt', '13'],
  'dnn': ['cudnn', '9'],
}
  stand_ins += shared_library(
    library[0],
    'stand_ins/common.c',
    'stand_ins' / source + '.c',
    dependencies: program_support,
    link_args: stand_in_link_args,
    link_depends: sim_driver,
    override_options: 'b_lundef=false',
    soversion: library[1],
  )
endforeach

library_programs = []
foreach name, program : {
  'mix': ['mix.c', 'lazy'],
  'moving': ['moving.c', 'lazy'],
  'torch_step': ['torch_step.c', 'lazy'],
  'library_scenarios': ['scenarios.c', 'lazy'],
  'library_scenarios_bound': ['scenarios.c', 'now'],
}
  library_programs += executable(
    name,
    program[0],
    # A key has the depth of the stack, which would hide what else a key lacks.
    c_args: ['-fno-optimize-sibling-calls', '-fno-inline'],
    dependencies: [program_support, libdl],
    link_args: '-Wl,--enable-new-dtags,-z,relro,-z,' + program[1],
    link_depends: sim_driver,
    link_with: stand_ins,
  )
endforeach
foreach name : ['cublas_wrapper', 'logs', 'newer', 'undocumented', 'by_address', 'in_place']
  library_programs += shared_library(
    name,
    'plugin.c',
    c_args: '-D' + name.to_upper(),
    include_directories: root_include,
    dependencies: cuda_headers,
    link_with: stand_ins,
  )
endforeach

older_blas = shared_library(
  'older_cublas',
  'stand_ins/common.c',
  'stand_ins/blas.c',
  dependencies: program_support,
  link_args: stand_in_link_args,
  link_depends: sim_driver,
  override_options: 'b_lundef=false',
)
library_programs += shared_library(
  'own_copy',
  'plugin.c',
  c_args: '-DOWN_COPY',
  include_directories: root_include,
  dependencies: cuda_headers,
  link_args: '-Wl,-z,lazy',
  link_with: older_blas,
)

library_tests = executable('test_libraries', 'test_libraries.c', dependencies: [criterion, harness])
library_needs = [libcgshim, sim_driver, library_programs, fatbins, get_variable('skip_switch', [])]

test('libraries', library_tests, depends: library_needs, suite: 'behaviour', timeout: 600)
alias_target('library_tests', library_tests, library_needs)
