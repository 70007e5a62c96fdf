results_lib = static_library(
  'results',
  'json_node.cpp',
  'json_result.cpp',
  'names.cpp',
  'perftest_run.cpp',
  'perftest_text.cpp',
  'read.cpp',
  dependencies: [common_dep, json],
)
