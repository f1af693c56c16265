library_include = include_directories('.')

library_table = custom_target(
  'library_wrappers',
  input: files('../../../scripts/generate_library_wrappers.py', 'calls.txt'),
  output: ['library_table.h', 'library_table.c'],
  command: [python, '@INPUT@', '@OUTPUT@'],
)

call_cache_source = files('call_cache.c')
skip_backoff_source = files('skip_backoff.c')
relocation_source = files('relocation.c')
library_sources = [
  library_table,
  files('answers.c'),
  call_cache_source,
  files('handles.c', 'key.c', 'pointers.c', 'recording.c'),
  relocation_source,
  files('setters.c'),
  skip_backoff_source,
  files('slots.c', 'support.c'),
]
skip_source = files('skip.c')
