compare_test = executable(
  'compare_test',
  'baseline_test.cpp',
  'command_test.cpp',
  'evidence_test.cpp',
  'fabric_test.cpp',
  'json_test.cpp',
  'judge_test.cpp',
  'library_json_test.cpp',
  'memory_test.cpp',
  'mix_test.cpp',
  'mpi_text_test.cpp',
  'output_test.cpp',
  'perftest_logs_test.cpp',
  'perftest_text_test.cpp',
  'row_rule_test.cpp',
  'shifts_test.cpp',
  'unreadable_test.cpp',
  'writers_test.cpp',
  cpp_args: [
    '-DSAVED_DIR="@0@"'.format(meson.current_source_dir() / 'saved'),
    '-DTOOLS_DIR="@0@"'.format(tools_dir),
  ],
  link_with: comparison_lib,
  dependencies: [support_dep, common_dep, json],
  override_options: quick_to_compile,
)
test('compare', compare_test, depends: programs, protocol: 'tap', timeout: 300)
benchmark('alarms', files('alarms'), args: tools_dir, depends: programs, timeout: 1800, verbose: true)
