subdir('report')
subdir('watch')
