foreach subcommand : ['asm', 'check', 'tune', 'serve', 'report', 'soak', 'suite']
  subdir(subcommand)
endforeach

verbench_program = executable(
  'verbench',
  'compare/compare.cpp',
  'gpu_check/gpu_check.cpp',
  'info/info.cpp',
  'main.cpp',
  'soft/soft.cpp',
  link_with: [asm_lib, check_lib, comparison_lib, report_lib, serve_lib, soak_lib, suite_lib, tune_lib],
  dependencies: [common_dep, json],
  override_options: ['unity=on', 'unity_size=100'],
  install: true,
)

manual_page = files('manual-page')
if not meson.is_cross_build()
  custom_target(
    output: 'verbench.1',
    command: [manual_page, verbench_program, 'inspect, qualify and tune RDMA links'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif
