nics_test = executable(
  'nics_test',
  'matching_test.cpp',
  'runs_test.cpp',
  'serve_test.cpp',
  'suite_test.cpp',
  'sum_test.cpp',
  link_with: rails_lib,
  dependencies: [programs_dep, common_dep],
  override_options: quick_to_compile,
)
test('nics', nics_test, suite: ['timed', 'slow'], depends: programs, protocol: 'tap', timeout: 900, is_parallel: false)
