locks_source = files('locks.c')
subdir('report')
subdir('image')
subdir('state')
subdir('guard')
subdir('queue')
subdir('policy')
subdir('graph')
subdir('submit')
subdir('realign')
subdir('diagnose')
subdir('interpose')
subdir('hooks')

# All that needs no loader, so that unit tests can link it.
engine_sources = [
  [util_sources, tracker_sources, report_sources, image_sources, state_sources, guard_sources],
  [queue_sources, policy_sources, graph_sources, submit_sources, realign_sources],
  [diagnose_sources, locks_source],
]
shim_sources = [engine_sources, interpose_sources, hook_sources]

# The launch path is many small functions in many files, and only whole-program inlining joins them.
shim_flags = get_option('b_sanitize') == 'none' and cc.get_id() == 'gcc' ? ['-flto=auto'] : []

# Otherwise GCC clears and copies the path's small structs with string instructions, which are slow
# to start. The code is made at link time.
string_flags = cc.get_supported_arguments(
  '-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign',
  '-mmemcpy-strategy=vector_loop:256:noalign,libcall:-1:noalign',
)

# Otherwise neighbouring fields are moved by one wide load, which stalls behind their narrow stores.
shim_flags += cc.get_supported_arguments('-fno-tree-slp-vectorize')

# The sanitizers' builds are for tests, so they also check the order of locks.
if get_option('b_sanitize') != 'none'
  shim_flags += '-DCGSHIM_CHECK_LOCKS'
endif

# All but launch_path.c and skip.c, which the benchmark's limits replace. With initial-exec TLS the
# library needs nothing from the loader, and with NDEBUG utlist cannot abort the program.
shim_core = static_library(
  'shim_core',
  shim_sources,
  c_args: shim_flags + ['-fno-plt', '-ftls-model=initial-exec', '-DNDEBUG'],
  include_directories: [root_include, hook_include],
  dependencies: [cuda_headers, uthash, decompressors],
  gnu_symbol_visibility: 'hidden',
)

# What any build of the library adds to its own sources. It is never unloaded, since it has a thread
# and others hold pointers into it.
shim = declare_dependency(
  compile_args: shim_flags + ['-fvisibility=hidden', '-ftls-model=initial-exec'],
  link_args: [
    shim_flags,
    string_flags,
    '-Wl,-Bsymbolic-functions,-z,now,-z,nodelete',
    hide_decompressors,
  ],
  link_whole: shim_core,
  include_directories: [root_include, hook_include],
  sources: generated_headers,
  dependencies: [cuda_headers, uthash, decompressors, libdl, threads],
)

libcgshim = shared_library(
  'cgshim',
  launch_path_source,
  skip_source,
  dependencies: shim,
  install: true,
)
