rails_lib = static_library(
  'rails',
  'matching.cpp',
  'pairing.cpp',
  dependencies: common_dep,
  override_options: ['unity=on', 'unity_size=100'],
)
