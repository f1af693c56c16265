# ThreadSanitizer is slow, and has nothing to find in a suite with one thread.
only_checks_threads = get_option('b_sanitize') == 'thread'

criterion = declare_dependency(
  dependencies: dependency('criterion'),
  sources: only_checks_threads ? files('criterion_tsan.c') : [],
)

# The library's objects, with locks checked and without link-time optimisation, as a sanitizer's
# build has them anyway. Tests link the ones that they need.
checked_core = shim_core
if get_option('b_sanitize') == 'none'
  checked_core = static_library(
    'checked_core',
    shim_sources,
    c_args: '-DCGSHIM_CHECK_LOCKS',
    include_directories: [root_include, hook_include],
    dependencies: [cuda_headers, uthash, decompressors],
    gnu_symbol_visibility: 'hidden',
  )
endif

subdir('unit')
subdir('programs')
if not only_checks_threads
  subdir('images')
endif
subdir('behaviour')
subdir('libraries')
subdir('stress')
subdir('loader')
subdir('blocks')
subdir('jobs')
subdir('cluster')
