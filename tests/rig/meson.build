provider_rig_dep = declare_dependency(
  sources: files('provider_rig.cpp'),
  compile_args: [
    '-DRIG_LIBRARY="@0@"'.format(meson.current_build_dir() / 'libverbench-rig.so'),
    '-DSOFTGPU_FOLDER="@0@"'.format(softgpu_folder),
  ],
)

provider_rig = []
if host_machine.cpu_family() == 'x86_64'
  # It is preloaded into programs that have no sanitizer, such as perftest.
  provider_rig = shared_library(
    'verbench-rig',
    'preload.cpp',
    cpp_args: '-fno-sanitize=all',
    dependencies: [ibverbs.partial_dependency(compile_args: true, includes: true), threads, dl, fmt, tools_includes],
    link_args: ['-fno-sanitize=all', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
    link_depends: 'exports.map',
    override_options: ['optimization=1'],
  )

  if not sanitized
    rig_test = executable(
      'rig_test',
      'checks/efa_test.cpp',
      'checks/gpu_test.cpp',
      'checks/mlx5_test.cpp',
      'checks/violations_test.cpp',
      cpp_args: '-Wno-missing-field-initializers',  # rdma-core's structures are mostly left zero.
      dependencies: [support_dep, provider_rig_dep, dependency('libmlx5'), dependency('libefa')],
      override_options: quick_to_compile,
    )
    test('rig', files('run'), args: ['--library', provider_rig, '--provider', 'mlx5,efa,efa', '--gpus', '1', rig_test], depends: softgpu, suite: ['rig', 'once'], protocol: 'tap', timeout: 120)
  endif
endif
