provider_rig_dep = declare_dependency(
  sources: files('provider_rig.cpp'),
  compile_args: '-DRIG_LIBRARY="@0@"'.format(meson.current_build_dir() / 'libverbench-rig.so'),
)

provider_rig = []
if host_machine.cpu_family() == 'x86_64'
  # It is preloaded into programs that have no sanitizer, such as perftest.
  provider_rig = shared_library(
    'verbench-rig',
    'preload.cpp',
    cpp_args: '-fno-sanitize=all',
    dependencies: [ibverbs.partial_dependency(compile_args: true, includes: true), threads, dl, fmt],
    link_args: ['-fno-sanitize=all', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
    link_depends: 'exports.map',
    override_options: ['optimization=1'],
  )
endif
