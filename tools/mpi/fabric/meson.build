fabric_lib = static_library(
  'fabric',
  'account.cpp',
  'account_json.cpp',
  'findings.cpp',
  'order.cpp',
  'result_file.cpp',
  'schedule.cpp',
  'seat.cpp',
  'survey.cpp',
  '../why/diagnosis.cpp',
  '../why/verbs_layer.cpp',
  link_with: [bench_lib, slices_lib],
  dependencies: [common_dep, json],
  override_options: ['unity=on', 'unity_size=100'],
)
fabric_sources = files('coordinator.cpp', 'fabric.cpp', 'follower.cpp', '../why/relay.cpp', '../why/why.cpp')
