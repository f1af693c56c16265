criterion = declare_dependency(
  dependencies: dependency('criterion'),
  sources: get_option('b_sanitize') == 'thread' ? files('criterion_tsan.c') : [],
)

subdir('unit')
subdir('programs')
subdir('images')
subdir('behaviour')
subdir('libraries')
subdir('stress')
subdir('loader')
subdir('blocks')
subdir('jobs')
subdir('cluster')
