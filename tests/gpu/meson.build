gpu_tests = files(
  'flags_test.cpp',
  'matrix_test.cpp',
  'readback_test.cpp',
)
