tune_tests = files('tune_test.cpp')

search_test = executable(
  'search_test',
  'confidence_test.cpp',
  'search_test.cpp',
  link_with: search_lib,
  dependencies: [support_dep, common_dep],
  override_options: quick_to_compile,
)
test('search', search_test, protocol: 'tap', timeout: 300)
