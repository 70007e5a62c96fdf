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

ibverbs = dependency('libibverbs', include_type: 'system')
rdmacm = dependency('librdmacm', include_type: 'system')
threads = dependency('threads')
dl = cpp.find_library('dl', required: false)  # Part of libc since glibc 2.34.
hana = dependency('boost', include_type: 'system')
fmt = dependency('fmt', version: '>=8', include_type: 'system')

verbench_include = include_directories('include')
verbench_dep = declare_dependency(
  include_directories: verbench_include,
  dependencies: [ibverbs, rdmacm, threads, dl, hana, fmt],
)
meson.override_dependency('verbench', verbench_dep)

# A project that only includes the headers builds and installs nothing of ours.
with_programs = get_option('tests') or get_option('programs').disable_auto_if(meson.is_subproject()).allowed()
subdir('tools/library')
if with_programs or get_option('variants').length() > 0
  subdir('tools')
endif
if with_programs or not meson.is_subproject()
  subdir('tools/dist')
endif
if get_option('tests')
  subdir('tests')
endif
