launchers_lib = static_library(
  'launchers',
  'group_activity.cpp',
  'loopback.cpp',
  'multi_devices.cpp',
  'launched.cpp',
  dependencies: common_dep,
  override_options: ['unity=on', 'unity_size=100'],
)

launcher_summaries = {
  'run_perftest_loopback': 'run a benchmark\'s server and client on two cores of this host',
  'run_perftest_multi_devices': 'run a benchmark on several RDMA devices at once',
}
launcher_programs = []
foreach launcher, summary : launcher_summaries
  name = get_option('program_prefix') + launcher
  names = {'name': name, 'launcher': launcher}
  launcher_programs += executable(
    name,
    configure_file(input: 'main.cpp.in', output: name + '.cpp', configuration: names),
    link_with: launchers_lib,
    link_args: '-Wl,--gc-sections',
    dependencies: common_dep,
    install: true,
  )
  configure_file(
    input: launcher + '.bash.in',
    output: name + '.bash',
    configuration: names,
    install_dir: get_option('datadir') / 'bash-completion' / 'completions',
  )
  if not meson.is_cross_build()
    custom_target(
      output: name + '.1',
      command: [manual_page, launcher_programs[-1], summary],
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man1',
    )
  endif
endforeach
