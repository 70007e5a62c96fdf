gpu_tests = files(
  'driver_test.cpp',
  'flags_test.cpp',
  'matrix_test.cpp',
  'providers_test.cpp',
  'readback_test.cpp',
  'registration_test.cpp',
  'serve_test.cpp',
  'suite_test.cpp',
  'topology_test.cpp',
)

# The script finds the vendors' headers, and takes its compiler flags from this target.
static_library('declarations', 'declarations.cpp', dependencies: verbench_dep, build_by_default: false)
test('gpu_declarations', files('declarations'), args: meson.project_build_root(), suite: 'once', depends: programs, protocol: 'tap', timeout: 600)
