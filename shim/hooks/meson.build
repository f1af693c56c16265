hook_sources = [
  custom_target(
    'wrappers',
    input: [
      files('../../scripts/generate_wrappers.py', 'api.txt', 'api_newer.h'),
      cuda_include / 'cudaTypedefs.h',
    ],
    output: ['api_table.h', 'api_table.c', 'api_stubs.h'],
    command: [python, '@INPUT@', '@OUTPUT@'],
  ),
]

hook_sources += files(
  'api.c',
  'api_rows.c',
  'attachments.c',
  'calls.c',
  'captures.c',
  'context_hooks.c',
  'event_hooks.c',
  'forward.c',
  'function_hooks.c',
  'graph_hooks.c',
  'image_hooks.c',
  'launch_hooks.c',
  'lifetime_hooks.c',
  'lookups.c',
  'memory_hooks.c',
  'process.c',
  'query_hooks.c',
  'runtime.c',
  'sharing_hooks.c',
  'stream_hooks.c',
  'trampolines.S',
  'transfer_hooks.c',
  'unknown.c',
)

subdir('allocators')
subdir('libraries')
subdir('profilers')
hook_sources += [allocator_sources, library_sources, profiler_sources]
generated_headers = [hook_sources[0][0], library_table[0]]
hook_include = [include_directories('.'), library_include]

launch_path_source = files('launch_path.c')
