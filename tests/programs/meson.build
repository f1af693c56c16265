nvcc = find_program('nvcc', cuda_include / '../bin/nvcc', required: false)
kernel_images = []
if nvcc.found()
  kernel_images += custom_target(
    input: 'kernels.cu',
    output: 'kernels.fatbin',
    depfile: 'kernels.d',
    command: [
      [nvcc, '-std=c++17', '-fatbin', '-I', meson.project_source_root()],
      ['-gencode', 'arch=compute_75,code=compute_75'],
      ['-gencode', 'arch=compute_90,code=[sm_90,compute_90]'],
      ['-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
    ],
    build_by_default: true,
  )
endif

# A program that uses this also needs `link_depends: sim_driver`. It gets no run path, so the
# environment alone decides whether it finds the simulated driver or a real one.
program_support = declare_dependency(
  link_with: static_library(
    'program',
    'program.c',
    'signalling.c',
    include_directories: root_include,
    dependencies: cuda_headers,
  ),
  link_args: sim_driver.full_path(),
  include_directories: root_include,
  dependencies: [cuda_headers, threads],
)

scenario_program = executable(
  'scenario',
  'scenarios.c',
  'scenarios/arguments.c',
  'scenarios/capture.c',
  'scenarios/choices.c',
  'scenarios/conditions.c',
  'scenarios/contexts.c',
  'scenarios/errors.c',
  'scenarios/exits.c',
  'scenarios/launches.c',
  'scenarios/lifetimes.c',
  'scenarios/newer.c',
  'scenarios/observers.c',
  'scenarios/order.c',
  'scenarios/process.c',
  'scenarios/races.c',
  'scenarios/transfers.c',
  dependencies: [program_support, libdl],
  link_depends: sim_driver,
)

findings_program = executable(
  'findings_program',
  'findings/audit.c',
  'findings/main.c',
  'findings/mismatch.c',
  'findings/realign.c',
  dependencies: program_support,
  link_depends: sim_driver,
)
