json = dependency('nlohmann_json', include_type: 'system')
# Only "quoted" includes search these, so <verbench/...> always means the library.
tools_includes = declare_dependency(
  compile_args: ['-iquote' + meson.current_source_dir(), '-iquote' + meson.current_source_dir() / 'verbench'],
)

softnic_install_dir = get_option('libdir') / 'verbench'

subdir('softnic')
subdir('common')
subdir('rails')
subdir('bench')
programs = benchmark_programs + variant_programs + [softnic] + softgpu
if with_programs
  subdir('remote')
  subdir('results')
  subdir('toml')
  subdir('verbench')
  subdir('launchers')
  programs += [verbench_program] + launcher_programs
  subdir('mpi')
endif
alias_target('programs', programs)
