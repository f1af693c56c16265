# libFuzzer comes with clang. `.ci/run fuzz` builds and runs this.
if cc.get_id() == 'clang'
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
endif
