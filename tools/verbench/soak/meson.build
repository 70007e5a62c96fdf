soak_lib = static_library(
  'soak',
  'arguments.cpp',
  'counter_reader.cpp',
  'load.cpp',
  'log_file.cpp',
  'nic_group.cpp',
  'nic_worker.cpp',
  'output.cpp',
  'soak.cpp',
  link_with: [results_lib, remote_lib, slices_lib],
  dependencies: common_dep,
  override_options: ['unity=on', 'unity_size=100'],
)
