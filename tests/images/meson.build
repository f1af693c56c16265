# The samples, compiled for every architecture that this nvcc knows and packed in every way.
compile = [nvcc, '@INPUT@', '-o', '@OUTPUT@']
architectures = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
recipes = {
  'sm_90a.cubin': ['-cubin', '-arch=sm_90a'],
  'debug.cubin': ['-cubin', '-arch=sm_90', '-G'],
  'linked.cubin': ['-cubin', '-arch=sm_90', '-rdc=true', '-dlink'],
  'linked_120.cubin': ['-cubin', '-arch=sm_120', '-rdc=true', '-dlink'],
  'whole.ptx': ['-ptx', '-arch=sm_90', '-lineinfo'],
  'separate.ptx': ['-ptx', '-arch=sm_90', '-rdc=true'],
  'lto.fatbin': ['-fatbin', '-dc', '-gencode=arch=compute_90,code=lto_90'],
}
foreach architecture : architectures
  recipes += {architecture + '.cubin': ['-cubin', '-arch=' + architecture]}
endforeach
foreach name, mode : {'plain': 'none', 'lz4': 'speed', 'zstd': 'size'}
  recipes += {
    name + '.fatbin': [
      ['-fatbin', '-Xfatbin=-compress-all', '--compress-mode=' + mode],
      ['-gencode=arch=compute_80,code=sm_80', '-gencode=arch=compute_90,code=[sm_90,compute_90]'],
    ],
  }
endforeach

samples = []
foreach name, flags : recipes
  samples += custom_target(
    input: 'samples.cu',
    output: name,
    command: compile + flags,
    build_by_default: true,
  )
endforeach
alias_target('image_seeds', samples)

test(
  'images',
  executable(
    'test_images',
    'test_samples.c',
    objects: checked_core.extract_objects(image_sources),
    c_args: '-DARCHITECTURES=' + ','.join(architectures).replace('sm_', ''),
    include_directories: root_include,
    dependencies: [criterion, decompressors],
  ),
  depends: samples,
  workdir: meson.current_build_dir(),
  suite: 'unit',
  timeout: 300,
)

test(
  'deferred',
  executable(
    'test_deferred',
    'test_deferred.c',
    objects: checked_core.extract_objects(engine_sources),
    c_args: '-DCGSHIM_CHECK_LOCKS',
    include_directories: root_include,
    dependencies: [criterion, cuda_headers, uthash, decompressors],
  ),
  depends: samples,
  workdir: meson.current_build_dir(),
  suite: 'unit',
)
