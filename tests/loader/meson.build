# Sanitizers refuse RTLD_DEEPBIND, and add exports and libraries of their own.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

subdir('programs')

loader_tests = executable(
  'test_loader',
  'comparison.c',
  'test_bystanders.c',
  'test_pageable.c',
  'test_profilers.c',
  'test_routes.c',
  'test_runtime.c',
  'test_unhooked.c',
  dependencies: [criterion, cuda_headers, harness],
)
loader_needs = [libcgshim_copy, sim_driver, loader_programs]

test('loader', loader_tests, depends: loader_needs, suite: 'loader', timeout: 300)
alias_target('loader_tests', loader_tests, loader_needs)

test('elf', python, args: [files('check_elf.py'), libcgshim, sim_driver], suite: 'loader')
