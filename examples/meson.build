demo_program = executable(
  'demo',
  'demo.c',
  dependencies: [cuda_headers, libdl],
  install: true,
  install_dir: get_option('libdir') / 'cgshim',
  install_tag: 'runtime',
)
