subdir('tracker')
subdir('report')
subdir('engine')
