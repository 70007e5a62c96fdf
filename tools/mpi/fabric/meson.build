# The scan and its verdicts, which use neither MPI nor a device.
fabric_scan_lib = static_library(
  'fabric_scan',
  'blame.cpp',
  'confirmation.cpp',
  'congestion.cpp',
  'fabric_scan.cpp',
  'layout.cpp',
  'pairs_file.cpp',
  'path_sweep.cpp',
  'port_assignment.cpp',
  'recorder.cpp',
  'reference.cpp',
  'runner.cpp',
  'text_file.cpp',
  'topology.cpp',
  'wiring.cpp',
  dependencies: common_dep,
  override_options: ['unity=on', 'unity_size=100'],
)
fabric_lib = static_library(
  'fabric',
  'output.cpp',
  'arguments.cpp',
  'local_ports.cpp',
  'metrics.cpp',
  'result_file.cpp',
  link_with: [fabric_scan_lib, remote_lib, slices_lib, results_lib],
  dependencies: [common_dep, json],
  override_options: ['unity=on', 'unity_size=100'],
)
fabric_sources = files('fabric.cpp', '../why/why.cpp')
