project(
  'cgshim',
  'c',
  version: '0.1.0',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
python = find_program('python3')
root_include = include_directories('.')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCGSHIM_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wmissing-prototypes',
    '-Wstrict-prototypes',
    '-Wformat=2',
    '-Wvla',
    '-Wundef',
  ),
  language: 'c',
)

cuda_search = run_command(
  python,
  files('scripts/find_cuda_headers.py'),
  get_option('with_cuda'),
  check: false,
)
if cuda_search.returncode() != 0
  error(cuda_search.stderr().strip())
endif
cuda_include = cuda_search.stdout().strip()
cuda_headers = declare_dependency(compile_args: '-isystem' + cuda_include)

uthash_include = get_option('with_uthash')
uthash = declare_dependency(compile_args: uthash_include == '' ? [] : '-isystem' + uthash_include)
if not cc.has_header('uthash.h', dependencies: uthash)
  error(
    'cgshim needs uthash.h and utlist.h. Install uthash-dev (Debian, Ubuntu) or uthash-devel',
    '(Fedora), or give Meson -Dwith_uthash=DIRECTORY.',
  )
endif

# Linked in, since a shared library of ours would displace the program's own copy.
decompressors = []
foreach name : ['lz4', 'zstd']
  archive = cc.find_library(name, static: true, has_headers: name + '.h', required: false)
  if not archive.found()
    error(
      'cgshim needs @0@.h and lib@0@.a. Install liblz4-dev and libzstd-dev (Debian,'.format(name),
      'Ubuntu), or lz4-static and libzstd-static (Fedora).',
    )
  endif
  decompressors += archive
endforeach
hide_decompressors = '-Wl,--exclude-libs,liblz4.a:libzstd.a'

libdl = cc.find_library('dl', required: false)
threads = dependency('threads')

install_headers('include/cgshim.h')

subdir('util')
subdir('tracker')
subdir('shim')

# A copy at the top of the build directory, where people look for it. `install` replaces the file
# instead of writing into it, so a program that is running on the old one is safe.
libcgshim_copy = custom_target(
  'libcgshim-copy',
  input: libcgshim,
  output: 'libcgshim.so',
  command: ['install', '@INPUT@', '@OUTPUT@'],
  build_by_default: true,
)

subdir('tests/sim')
subdir('examples')
subdir('cli')
if get_option('tests')
  if get_option('b_sanitize') == 'none'
    subdir('bench')
  endif
  subdir('tests')
  subdir('tests/fuzz')
endif
