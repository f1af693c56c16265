interpose_sources = files(
  'loader.c',
  'objects.c',
  'role.c',
  'unhooked.c',
)
