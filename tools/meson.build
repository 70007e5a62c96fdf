json = dependency('nlohmann_json', include_type: 'system')
tools_include = include_directories('.')

softnic_install_dir = get_option('libdir') / 'verbench'

subdir('softnic')
subdir('common')
subdir('bench')
programs = benchmark_programs + variant_programs + [softnic]
if with_programs
  subdir('asm')
  subdir('tune')
  subdir('serve')
  subdir('results')
  subdir('compare')
  subdir('report')
  subdir('suite')
  subdir('verbench')
  programs += verbench_program
  subdir('mpi')
endif
alias_target('programs', programs)
