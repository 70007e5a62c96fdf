rails_test = executable(
  'rails_test',
  'files_test.cpp',
  'job_test.cpp',
  'ports_test.cpp',
  'results_test.cpp',
  'verdict_test.cpp',
  link_with: fabric_lib,
  dependencies: [launcher_dep, common_dep, json],
  override_options: quick_to_compile,
)
test('rails-scan', rails_test, args: '--test-suite=rails-scan', depends: programs, protocol: 'tap', timeout: 900)
test('rails-jobs', rails_test, args: '--test-suite=rails-jobs', suite: ['timed', 'once'], depends: programs + mpi_targets, protocol: 'tap', timeout: 1800, is_parallel: false)
