# The runners compile these where they run. Building them here puts them under the same warnings.
executable('scale', 'scale.c', dependencies: [cuda_headers, libdl])
shared_module('sampler', 'sampler.c')
