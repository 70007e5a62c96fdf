prometheus_test = executable(
  'prometheus_test',
  'file_test.cpp',
  'suite_test.cpp',
  cpp_args: '-DTOOLS_DIR="@0@"'.format(tools_dir),
  dependencies: [support_dep, common_dep, json],
  override_options: quick_to_compile,
)
test('prometheus', prometheus_test, depends: programs, protocol: 'tap', timeout: 300)
