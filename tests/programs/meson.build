kernel_headers = files(
  'kernels/all.h',
  'kernels/arguments.h',
  'kernels/arithmetic.h',
  'kernels/dialect.h',
  'kernels/hazards.h',
  'kernels/inputs.h',
  'kernels/pointers.h',
  'kernels/types.h',
  'kernels/waiting.h',
)

# cgshim reads the kernels' real code, also where the simulated driver runs their twins in C.
nvcc = find_program(
  'nvcc',
  cuda_include / '../bin/nvcc',
  '/usr/local/cuda/bin/nvcc',
  meson.project_source_root() / '.deps/nvcc/nvidia/cu13/bin/nvcc',
)
fatbins = []
foreach name, flags : {
  'kernels': [
    '-gencode=arch=compute_75,code=compute_75',
    '-gencode=arch=compute_90,code=[sm_90,compute_90]',
  ],
  'hazards': ['-gencode=arch=compute_90,code=sm_90', '-rdc=true', '-dlink'],
}
  fatbins += custom_target(
    input: name + '.cu',
    output: name + '.fatbin',
    depend_files: kernel_headers,
    command: [
      [nvcc, '-std=c++17', '-fatbin', '-I', meson.project_source_root()],
      [flags, '@INPUT@', '-o', '@OUTPUT@'],
    ],
    build_by_default: true,
  )
endforeach

# A program that uses this also needs `link_depends: sim_driver`. It gets no run path, so the
# environment alone decides whether it finds the simulated driver or a real one.
program_support = declare_dependency(
  link_with: static_library(
    'program',
    'program.c',
    'signalling.c',
    'team.c',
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
  'scenarios/cache_configs.c',
  'scenarios/capture.c',
  'scenarios/carveouts.c',
  'scenarios/choices.c',
  'scenarios/conditions.c',
  'scenarios/contexts.c',
  'scenarios/errors.c',
  'scenarios/events/forks.c',
  'scenarios/events/records.c',
  'scenarios/exits.c',
  'scenarios/hazards.c',
  'scenarios/images.c',
  'scenarios/latency.c',
  'scenarios/launches.c',
  'scenarios/lifetimes.c',
  'scenarios/newer.c',
  'scenarios/observers.c',
  'scenarios/order.c',
  'scenarios/per_thread.c',
  'scenarios/pools.c',
  'scenarios/process.c',
  'scenarios/races.c',
  'scenarios/streams/blocked.c',
  'scenarios/streams/concurrent.c',
  'scenarios/streams/many.c',
  'scenarios/streams/ordering.c',
  'scenarios/transfers.c',
  dependencies: [program_support, libdl],
  link_depends: sim_driver,
)

findings_program = executable(
  'findings_program',
  'findings/audit.c',
  'findings/main.c',
  'findings/mismatch.c',
  'findings/nodes.c',
  'findings/realign.c',
  dependencies: program_support,
  link_depends: sim_driver,
)
