prometheus_test = executable(
  'prometheus_test',
  'file_test.cpp',
  'suite_test.cpp',
  dependencies: [programs_dep, common_dep],
  override_options: quick_to_compile,
)
test('prometheus', prometheus_test, depends: programs, protocol: 'tap', timeout: 300)

if mpi_targets.length() == 0
  test('prometheus-all', find_program('echo'), args: '1..1\nok 1 the metrics of all commands # SKIP this build has no MPI', protocol: 'tap')
elif not sanitized
  all_commands_test = executable(
    'all_commands_test',
    'all_commands_test.cpp',
    cpp_args: '-DDOCS_DIR="@0@"'.format(meson.project_source_root() / 'docs'),
    dependencies: [launcher_dep, programs_dep],
    override_options: quick_to_compile,
  )
  test('prometheus-all', all_commands_test, suite: 'once', depends: programs + mpi_targets, protocol: 'tap', timeout: 600)
endif
