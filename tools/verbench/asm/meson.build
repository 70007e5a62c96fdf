# In the build folder, verbench reads this file to find the headers. An installed verbench finds
# them relative to its own path, so that the installed tree can be moved.
configure_file(
  input: 'headers.path.in',
  output: 'headers.path',
  configuration: {'headers': meson.project_source_root() / 'include'},
)

asm_lib = static_library(
  'asm',
  'asm.cpp',
  'assembly.cpp',
  'hot_loop.cpp',
  'instantiation.cpp',
  cpp_args: '-DHEADERS_INSTALL_DIR="@0@"'.format('/'.join(to_prefix) / get_option('includedir')),
  dependencies: common_dep,
  # The standard headers take longer to compile than these small files do.
  override_options: ['unity=on', 'unity_size=100'],
)
