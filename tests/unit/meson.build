if not only_checks_threads
  subdir('tracker')
endif
subdir('report')
subdir('engine')
