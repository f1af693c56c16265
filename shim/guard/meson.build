guard_sources = files('guard.c', 'images.c', 'pageable.c', 'sharing.c')
