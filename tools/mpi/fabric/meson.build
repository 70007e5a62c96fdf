fabric_lib = static_library(
  'fabric',
  'output.cpp',
  'findings.cpp',
  'arguments.cpp',
  'result_file.cpp',
  'schedule.cpp',
  'port_assignment.cpp',
  'fabric_scan.cpp',
  '../why/arguments.cpp',
  '../why/diagnosis.cpp',
  '../why/verbs_layer.cpp',
  link_with: [remote_lib, slices_lib, results_lib],
  dependencies: [common_dep, json],
  override_options: ['unity=on', 'unity_size=100'],
)
fabric_sources = files('coordinator.cpp', 'fabric.cpp', 'worker.cpp', '../why/relay.cpp', '../why/why.cpp')
