image_sources = files(
  'cubin.c',
  'image.c',
  'ptx.c',
  'ptx_tma.c',
  'ptx_tokens.c',
  'sass.c',
  'sass_decode.c',
  'sass_tma.c',
  'traits.c',
)
