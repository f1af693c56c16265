# These do not link the driver unless they say so, and export what they define.
loader_program = declare_dependency(
  include_directories: root_include,
  dependencies: [cuda_headers, libdl],
)
client = static_library(
  'client',
  'client.c',
  dependencies: loader_program,
  gnu_symbol_visibility: 'hidden',
)
early_library = shared_library(
  'early_library',
  'early_library.c',
  dependencies: loader_program,
  link_with: client,
)

mock_runtime = shared_library(
  'cudart',
  'mock_runtime.c',
  dependencies: loader_program,
  link_with: sim_driver,
)

loader_programs = [
  executable(
    'on_runtime',
    'on_runtime.c',
    dependencies: loader_program,
    link_with: [client, mock_runtime, sim_driver],
    link_args: '-Wl,-z,lazy',
  ),
  executable('early', 'early.c', dependencies: loader_program, link_with: [client, early_library]),
  executable(
    'pageable',
    'pageable.c',
    dependencies: [loader_program, threads],
    link_with: [client, sim_driver],
  ),
  executable('linked', 'linked.c', dependencies: loader_program, link_with: [client, sim_driver]),
  shared_library(
    'linked_plugin',
    'linked_plugin.c',
    dependencies: loader_program,
    link_with: [client, sim_driver],
  ),
  shared_library('nvoptix', 'plain_plugin.c', dependencies: loader_program, soversion: '1'),
  shared_library('export_limiter', 'limiter.c', dependencies: loader_program),
  shared_library('dlsym_limiter', 'limiter.c', dependencies: loader_program, c_args: '-DBY_DLSYM'),
]
foreach name : ['bystander', 'lookups', 'patcher', 'profiled', 'unhooked']
  loader_programs += executable(
    name,
    name + '.c',
    dependencies: loader_program,
    link_with: client,
    build_rpath: '$ORIGIN',
  )
endforeach
foreach name : ['cuda_plugin', 'later_preload', 'plain_plugin']
  loader_programs += shared_library(
    name,
    name + '.c',
    dependencies: loader_program,
    link_with: client,
  )
endforeach

# The driver has the first of these, and the plain plugin the second.
plain_plugin = loader_programs[-1]
foreach name, import : {'newer': 'cuStreamBeginCaptureToFile', 'similar': 'cuPluginVersion'}
  loader_programs += shared_library(
    name + '_importer',
    'importer.c',
    c_args: '-DIMPORT=' + import,
    link_with: [plain_plugin, sim_driver],
    override_options: 'b_asneeded=false',
  )
endforeach

# As in the real one, each symbol has the library's name as its version.
foreach name, version : {'cupti_older': '12', 'cupti': '13'}
  mock_cupti = shared_library(
    name,
    'mock_cupti.c',
    dependencies: loader_program,
    link_args: '-Wl,--default-symver',
    soversion: version,
  )
  loader_programs += mock_cupti
endforeach
loader_programs += shared_library(
  'linked_profiler',
  'linked_profiler.c',
  dependencies: loader_program,
  link_with: mock_cupti,
)
