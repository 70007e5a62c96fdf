soak_test = executable(
  'soak_test',
  'command_test.cpp',
  'faults_test.cpp',
  'soaking.cpp',
  'summary_test.cpp',
  'two_hosts_test.cpp',
  link_with: results_lib,
  dependencies: [programs_dep, provider_rig_dep, common_dep],
  override_options: quick_to_compile,
)
soak_suites = {
  'soak_summary': [],
  'soak_command': [],
  'soak_memory': ['once'],
  'soak_providers': ['rig', 'once'],
  'soak_faults': ['timed', 'slow'],
}
foreach name, suite : soak_suites
  test(name, soak_test, args: '--test-suite=' + name, suite: suite, depends: [programs, provider_rig], protocol: 'tap', timeout: 600, is_parallel: 'timed' not in suite)
endforeach
