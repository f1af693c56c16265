allocator_sources = []
