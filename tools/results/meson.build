results_lib = static_library(
  'results',
  'json_fabric.cpp',
  'json_node.cpp',
  'json_result.cpp',
  'names.cpp',
  'perftest_run.cpp',
  'perftest_text.cpp',
  'read.cpp',
  'saved_fabric.cpp',
  dependencies: [common_dep, json],
  override_options: ['unity=on', 'unity_size=100'],
)
