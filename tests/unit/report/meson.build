nvtx_tools = []
nvtx_tool_path = ''
if cc.has_header('nvtx3/nvToolsExt.h', dependencies: cuda_headers)
  nvtx_tools += shared_module('nvtx_tool', 'nvtx_tool.c', dependencies: cuda_headers)
  nvtx_tool_path = nvtx_tools[0].full_path()
endif

report_tests = executable(
  'test_report',
  'scratch.c',
  'test_dump.c',
  'test_json.c',
  'test_knobs.c',
  'test_log.c',
  'test_nvtx.c',
  'test_parsers.c',
  'test_period.c',
  'test_stats.c',
  'test_timing.c',
  objects: checked_core.extract_objects(report_sources, locks_source, util_sources),
  c_args: ['-DCGSHIM_CHECK_LOCKS', '-DNVTX_TOOL="@0@"'.format(nvtx_tool_path)],
  include_directories: root_include,
  dependencies: [criterion, cuda_headers, uthash, libdl, threads],
)
test('report', report_tests, depends: nvtx_tools, suite: 'unit', timeout: 120)
