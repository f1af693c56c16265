profiler_sources = []
