serve_lib = static_library('serve', 'serve.cpp', link_with: [remote_lib, slices_lib], dependencies: common_dep)

configure_file(
  input: 'verbench-serve.service.in',
  output: 'verbench-serve.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)
