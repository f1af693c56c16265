interpose_sources = files(
  'loader.c',
  'objects.c',
)
