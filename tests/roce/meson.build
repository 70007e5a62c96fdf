roce_test = executable(
  'roce_test',
  'counters_test.cpp',
  'explanation_test.cpp',
  'programs_test.cpp',
  dependencies: [programs_dep, common_dep],
  override_options: quick_to_compile,
)
test('roce', roce_test, suite: 'slow', depends: programs, protocol: 'tap', timeout: 300)
