softnic_sources = files(
  'cm/address.cpp',
  'cm/channel.cpp',
  'cm/connect.cpp',
  'cm/multicast.cpp',
  'cm/qp.cpp',
  'transport/engine.cpp',
  'transport/node.cpp',
  'verbs/cq.cpp',
  'verbs/cq_extended.cpp',
  'verbs/device.cpp',
  'verbs/events.cpp',
  'verbs/memory.cpp',
  'verbs/multicast.cpp',
  'verbs/port.cpp',
  'verbs/post_send.cpp',
  'verbs/post_wr.cpp',
  'verbs/qp.cpp',
  'verbs/qp_state.cpp',
  'verbs/srq.cpp',
  'verbs/sysfs.cpp',
  'verbs/unsupported_calls.cpp',
)

# It stands in for rdma-core, so it takes the headers and not the libraries.
softnic = shared_library(
  'verbench-softnic',
  softnic_sources,
  include_directories: verbench_include,
  dependencies: [
    ibverbs.partial_dependency(compile_args: true, includes: true),
    rdmacm.partial_dependency(compile_args: true, includes: true),
    threads,
    dl,
    tools_includes,
  ],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-Bsymbolic'],
  link_depends: 'exports.map',
  override_options: ['unity=on', 'unity_size=100'],
  install: true,
  install_dir: softnic_install_dir,
)

subdir('gpu')
