rails_lib = static_library(
  'rails',
  'concurrent_runs.cpp',
  'matching.cpp',
  'pairing.cpp',
  'sum.cpp',
  dependencies: common_dep,
  override_options: ['unity=on', 'unity_size=100'],
)
