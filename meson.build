project(
  'verbench',
  'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'optimization=2', 'warning_level=3'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  cpp.get_supported_arguments('-Wconversion', '-Wshadow', '-Wno-missing-designated-field-initializers'),
  language: 'cpp',
)

ibverbs = dependency('libibverbs')
rdmacm = dependency('librdmacm')
threads = dependency('threads')
hana = dependency('boost', include_type: 'system')
fmt = dependency('fmt', version: '>=8', include_type: 'system')

verbench_include = include_directories('include')
verbench_dep = declare_dependency(
  include_directories: verbench_include,
  dependencies: [ibverbs, rdmacm, threads, hana, fmt],
)
meson.override_dependency('verbench', verbench_dep)

install_subdir('include/verbench', install_dir: get_option('includedir'))

subdir('tools')
if get_option('tests')
  subdir('tests')
endif
