guard_sources = files('guard.c', 'images.c', 'sharing.c')
