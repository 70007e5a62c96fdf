mix_tests = files('matrix_test.cpp', 'mix_test.cpp', 'tools_test.cpp', 'trace_test.cpp')

# This program replaces the system's clock, so the library must be compiled to read that one.
if not sanitized
  simulated_time_test = executable(
    'simulated_time_test',
    'simulated_time_test.cpp',
    '../device/rig.cpp',
    cpp_args: '-DVERBENCH_PORTABLE_CLOCK',
    link_with: softnic,
    export_dynamic: true,
    dependencies: [support_dep, tools_includes],
    override_options: quick_to_compile,
  )
  test('simulated_time', simulated_time_test, suite: 'once', protocol: 'tap', timeout: 300)
endif
