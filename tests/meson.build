criterion = dependency('criterion')

subdir('unit')
subdir('behaviour')
