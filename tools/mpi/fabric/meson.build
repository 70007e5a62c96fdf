fabric_lib = static_library(
  'fabric',
  'output.cpp',
  'arguments.cpp',
  'result_file.cpp',
  link_with: [remote_lib, slices_lib, results_lib],
  dependencies: [common_dep, json],
  override_options: ['unity=on', 'unity_size=100'],
)
fabric_sources = files('fabric.cpp', '../why/why.cpp')
