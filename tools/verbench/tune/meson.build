# The search needs no device. It is a library of its own, so that its tests link nothing else.
search_lib = static_library('search', 'search.cpp', link_with: results_lib, dependencies: common_dep)
tune_lib = static_library(
  'tune',
  'arguments.cpp',
  'json.cpp',
  'tune.cpp',
  link_with: [search_lib, results_lib, remote_lib, slices_lib],
  dependencies: [common_dep, json],
  override_options: ['unity=on', 'unity_size=100'],
)
