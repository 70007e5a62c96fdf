# Programs find the embedded device from where they are, so an installed tree can be moved.
to_prefix = []
foreach part : get_option('bindir').split('/')
  to_prefix += '..'
endforeach

common_lib = static_library(
  'common',
  'child.cpp',
  'command_line.cpp',
  'counter_limits.cpp',
  'escape.cpp',
  'output.cpp',
  'preload.cpp',
  'prometheus.cpp',
  'whole_file.cpp',
  cpp_args: '-DSOFTNIC_INSTALL_DIR="@0@"'.format('/'.join(to_prefix) / softnic_install_dir),
  dependencies: [verbench_dep, tools_includes],
  override_options: ['unity=on', 'unity_size=100'],
)
common_dep = declare_dependency(
  link_with: common_lib,
  dependencies: [compiled_dep, tools_includes],
)
