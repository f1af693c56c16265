interpose_sources = files(
  'loader.c',
  'role.c',
  'unhooked.c',
)
