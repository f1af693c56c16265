profiler_sources = files('cupti.c', 'nsight.c', 'recordings.c')
