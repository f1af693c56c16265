library_include = include_directories('.')

library_table = custom_target(
  'library_wrappers',
  input: files('../../../scripts/generate_library_wrappers.py', 'calls.txt'),
  output: ['library_table.h', 'library_table.c'],
  command: [python, '@INPUT@', '@OUTPUT@'],
)

library_sources = [
  library_table,
  files('call_cache.c', 'handles.c', 'key.c', 'recording.c', 'setters.c', 'skip_backoff.c'),
  files('slots.c', 'support.c'),
]
skip_source = files('skip.c')
