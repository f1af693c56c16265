# libFuzzer comes with clang, so these are built only by name: `.ci/run fuzz` does it.
fuzz_flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
executable(
  'fuzz_parsers',
  'fuzz_parsers.c',
  parser_sources,
  c_args: fuzz_flags,
  link_args: fuzz_flags,
  include_directories: root_include,
  build_by_default: false,
)
executable(
  'fuzz_image',
  'fuzz_image.c',
  image_sources,
  c_args: fuzz_flags,
  link_args: fuzz_flags,
  include_directories: root_include,
  dependencies: decompressors,
  build_by_default: false,
)
