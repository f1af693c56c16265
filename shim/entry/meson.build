entry_include = include_directories('.')

entry_sources = [
  custom_target(
    'wrappers',
    input: [
      files('../../scripts/generate_wrappers.py', 'api.txt', 'api_newer.h'),
      cuda_include / 'cudaTypedefs.h',
    ],
    output: ['api_table.h', 'api_table.c', 'api_stubs.h'],
    command: [python, '@INPUT@', '@OUTPUT@'],
  ),
  files(
    'api.c',
    'attachments.c',
    'calls.c',
    'captures.c',
    'event_hooks.c',
    'forks.c',
    'function_hooks.c',
    'graph_hooks.c',
    'launch_hooks.c',
    'lifetime_hooks.c',
    'loader.c',
    'lookups.c',
    'memo.c',
    'memory_hooks.c',
    'objects.c',
    'process.c',
    'query_hooks.c',
    'roads.c',
    'runtime.c',
    'stream_hooks.c',
    'trampolines.S',
    'transfer_hooks.c',
    'unknown.c',
  ),
]
