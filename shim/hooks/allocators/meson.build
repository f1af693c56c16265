allocator_sources = files(
  'cupy.c',
  'public_api.c',
  'pytorch.c',
  'reporting.c',
)
