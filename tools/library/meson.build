# The part of the library that is the same for every variant, compiled once. The programs link it,
# and so may other projects. It is built only if something needs it.
separate_protocol = '-DVERBENCH_SEPARATE_PROTOCOL'
verbench_lib = static_library(
  'verbench',
  'verbench.cpp',
  cpp_args: separate_protocol,
  dependencies: verbench_dep,
  pic: true,
  build_by_default: with_programs,
  install: with_programs,
)
compiled_dep = declare_dependency(compile_args: separate_protocol, link_with: verbench_lib, dependencies: verbench_dep)
meson.override_dependency('verbench-compiled', compiled_dep)
