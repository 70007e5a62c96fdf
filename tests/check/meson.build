faulty_driver = shared_module('faulty_driver', 'faulty_driver.cpp', dependencies: verbench_dep.partial_dependency(compile_args: true, includes: true), override_options: 'b_sanitize=none', build_by_default: not sanitized)

check_test = executable(
  'check_test',
  'command_test.cpp',
  'file_test.cpp',
  'history_test.cpp',
  'judge_test.cpp',
  cpp_args: '-DFAULTY_DRIVER="@0@"'.format(faulty_driver.full_path()),
  link_with: check_lib,
  dependencies: [programs_dep, common_dep, provider_rig_dep],
  override_options: quick_to_compile,
)
test('check_rules', check_test, args: '--test-suite=check_rules', protocol: 'tap', timeout: 300)
if not sanitized
  test('check', check_test, args: '--test-suite=check', suite: 'once', depends: [programs, provider_rig, faulty_driver], protocol: 'tap', timeout: 600)
endif
