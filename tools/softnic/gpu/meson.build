# One library stands in for all three, through links with their names. They have a folder of their
# own, which only `verbench soft --gpus` puts on the library path.
softgpu_library = shared_library(
  'verbench-softgpu',
  'cuda.cpp',
  'host.cpp',
  'memory.cpp',
  'pin.cpp',
  'rocm.cpp',
  include_directories: verbench_include,
  dependencies: [ibverbs.partial_dependency(compile_args: true, includes: true), threads, dl, tools_includes],
  # Like a real driver, it has no sanitizer, and keeps its state after dlclose.
  cpp_args: '-fno-sanitize=all',
  link_args: ['-fno-sanitize=all', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-z,nodelete'],
  link_depends: 'exports.map',
  override_options: ['optimization=0', 'unity=on', 'unity_size=100'],
  install: true,
  install_dir: softnic_install_dir / 'gpu',
)

softgpu = [softgpu_library]
foreach name : ['libcuda.so.1', 'libamdhip64.so.7', 'libhsa-runtime64.so.1']
  softgpu += custom_target(
    name,
    output: name,
    command: ['ln', '-sf', 'libverbench-softgpu.so', '@OUTPUT@'],
    depends: softgpu_library,
    build_by_default: true,
  )
  install_symlink(name, pointing_to: 'libverbench-softgpu.so', install_dir: softnic_install_dir / 'gpu')
endforeach

softgpu_folder = meson.current_build_dir()
softgpu_env = environment()
softgpu_env.prepend('LD_LIBRARY_PATH', softgpu_folder)
