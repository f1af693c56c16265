# Sanitizers refuse RTLD_DEEPBIND, and add exports and libraries of their own.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

subdir('programs')

test(
  'loader',
  executable(
    'test_loader',
    'comparison.c',
    'test_bystanders.c',
    'test_routes.c',
    'test_runtime.c',
    'test_unhooked.c',
    dependencies: [criterion, cuda_headers, harness],
  ),
  depends: [libcgshim_copy, sim_driver, loader_programs],
  suite: 'loader',
  timeout: 300,
)

test('elf', python, args: [files('check_elf.py'), libcgshim, sim_driver], suite: 'loader')
