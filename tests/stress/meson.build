random_program = executable(
  'random_program',
  'random/actor.c',
  'random/launches.c',
  'random/main.c',
  'random/ordering.c',
  'random/script.c',
  'random/transfers.c',
  'random/upkeep.c',
  dependencies: program_support,
  link_depends: sim_driver,
)
corners_program = executable(
  'corners',
  'corners.c',
  dependencies: program_support,
  link_depends: sim_driver,
)

# From plain objects, because --wrap does not see a call that link-time optimisation has resolved.
wrapped = ['malloc', 'calloc', 'realloc', 'aligned_alloc', 'strdup']
wrapped += ['pthread_create', 'atexit', 'driver_resolve']
faulty_library = shared_library(
  'cgshim_faulty',
  'inject.c',
  launch_path_source,
  skip_source,
  generated_headers,
  objects: checked_core.extract_all_objects(recursive: false),
  c_args: '-DCGSHIM_CHECK_LOCKS',
  link_args: '-Wl,-Bsymbolic-functions,-z,now,-z,nodelete,--exclude-libs,ALL,--wrap=' + ',--wrap='.join(wrapped),
  include_directories: [root_include, hook_include],
  dependencies: [cuda_headers, uthash, decompressors, libdl, threads],
  gnu_symbol_visibility: 'hidden',
)

executable('soak', 'soak.c', 'property.c', dependencies: harness)

foreach name : ['property', 'faults', 'corners']
  test(
    name,
    executable(
      'test_' + name,
      'test_@0@.c'.format(name),
      'property.c',
      c_args: [
        '-DFAULTY_LIBRARY="@0@"'.format(faulty_library.full_path().replace(build_prefix, '')),
        '-DUNORDERED_SUPPRESSIONS="@0@"'.format(meson.current_source_dir() / 'unordered.supp'),
      ],
      dependencies: [criterion, harness, cuda_headers],
    ),
    depends: [library_needs, faulty_library, random_program, corners_program],
    suite: 'behaviour',
    is_parallel: false,
    timeout: 900,
  )
endforeach
