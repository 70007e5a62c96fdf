remote_lib = static_library(
  'remote',
  'gpus.cpp',
  'multiplexed_connection.cpp',
  'requests.cpp',
  'soak_session.cpp',
  link_with: bench_lib,
  dependencies: common_dep,
  override_options: ['unity=on'],
)
