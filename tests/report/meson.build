report_test = executable(
  'report_test',
  'chart_test.cpp',
  'command_test.cpp',
  'escape_test.cpp',
  'fabric_test.cpp',
  'mix_test.cpp',
  'page.cpp',
  'soak_test.cpp',
  'table_test.cpp',
  'trend_test.cpp',
  cpp_args: '-DTOOLS_DIR="@0@"'.format(tools_dir),
  link_with: report_lib,
  dependencies: [support_dep, common_dep],
  override_options: quick_to_compile,
)
test('report', report_test, depends: programs, protocol: 'tap', timeout: 300)
