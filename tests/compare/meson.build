compare_test = executable(
  'compare_test',
  'json_test.cpp',
  'perftest_text_test.cpp',
  'unreadable_test.cpp',
  cpp_args: '-DSAVED_DIR="@0@"'.format(meson.current_source_dir() / 'saved'),
  link_with: results_lib,
  dependencies: [support_dep, common_dep],
  override_options: quick_to_compile,
)
test('compare', compare_test, protocol: 'tap', timeout: 300)
